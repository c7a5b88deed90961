"""One process that serves many trials."""

from harness import CONTINUE, HANG_UP, LEAVE, ScriptTest


class Reuse(ScriptTest):
    def next(self, agent, **variables):
        return {"next": {"variables": {"CULTIVAR_SOCKET": agent.path, **variables}, "workingDir": "/"}}

    def test_each_trial_has_its_own_variables_folder_and_socket(self):
        script = """
            import os
            def train(trial):
                print(trial, trial.restore_dir, os.environ["MASTER_PORT"], os.getcwd(), cultivar.current() is trial)
                trial.params["sizes"].append(2)
                trial.report({"loss": 1})
            cultivar.run(train, defaults={"sizes": [1]})
            print("returned")
        """
        for last_word in ["exit", HANG_UP]:
            second = self.agent(CONTINUE, last_word)
            changes = {"CULTIVAR_TRIAL": "b", "CULTIVAR_PARAMS": '{"lr": 2}', "CULTIVAR_RESTORE_DIR": None}
            first = self.agent(LEAVE, self.next(second, MASTER_PORT="2", **changes))
            variables = {"CULTIVAR_TRIAL": "a", "CULTIVAR_RESTORE_DIR": "/restore", "MASTER_PORT": "1"}
            expected = [
                f"<Trial a rank=0 iteration=0 params={{'sizes': [1]}}> /restore 1 {self.folder} True",
                "<Trial b rank=0 iteration=0 params={'lr': 2, 'sizes': [1]}> None 2 / True",
                "returned",
            ]
            self.assertEqual(self.succeed(script, first, CULTIVAR_REUSE="1", **variables), expected)
            self.assertEqual((first.requests[1:], second.requests[1:]), (["done"], ["done"]))

    def test_all_output_is_written_and_all_garbage_is_freed_before_done(self):
        script = """
            import ctypes
            class Model:
                def __del__(self):
                    print("freed", end=" ")
            def train(trial):
                model = Model()
                model.cycle = model
                print("python", end=" ")
                ctypes.CDLL(None).printf(b"native")
                raise cultivar.Leave
            cultivar.run(train)
        """
        log, seen = self.folder / "log", []
        agent = self.agent(lambda: seen.append(log.read_text()) or "exit")
        with log.open("w") as stdout:
            self.succeed(script, agent, stdout, CULTIVAR_REUSE="1")
        self.assertEqual(seen, ["python freed native"])

    def test_an_exception_ends_the_process_with_its_traceback_and_without_done(self):
        agent = self.agent("exit")
        stderr = self.fail_with("ZeroDivisionError", "cultivar.run(lambda trial: 1 / 0)", agent, CULTIVAR_REUSE="1")
        self.assertIn("in <lambda>", stderr)
        self.assertEqual(agent.requests, [])

    def test_a_process_that_is_not_kept_does_not_say_done(self):
        agent = self.agent("exit")
        self.succeed("cultivar.run(lambda trial: None)", agent)
        self.assertEqual(agent.requests, [])

    def test_a_forked_child_that_returns_does_not_end_the_trial(self):
        agent = self.agent("exit", "exit")
        self.succeed("import os; cultivar.run(lambda trial: os.fork() and os.wait())", agent, CULTIVAR_REUSE="1")
        self.assertEqual(agent.requests, ["done"])
