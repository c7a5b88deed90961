"""Reports, saves and verdicts."""

import time

from harness import CONTINUE, HANG_UP, LEAVE, ScriptTest


class Conversation(ScriptTest):
    def test_save_runs_only_when_wanted_and_in_the_agents_folder(self):
        agent = self.agent(CONTINUE, CONTINUE, {"save": {"dir": str(self.folder)}}, CONTINUE)
        script = """
            trial = cultivar.current()
            trial.report({"loss": 2})
            trial.report({"loss": 1}, lambda folder: print("unwanted"))
            trial.report({"loss": 0}, lambda folder: (folder / "weights").write_text("w"), last=True)
        """
        self.assertEqual(self.succeed(script, agent), [])
        self.assertEqual((self.folder / "weights").read_text(), "w")
        reports = [(2, None, False), (1, "lazy", False), (0, "lazy", True)]
        reports = [{"report": {"metrics": {"loss": n}, "offer": offer, "last": last}} for n, offer, last in reports]
        self.assertEqual((agent.requests, agent.connections), ([*reports, "saved"], 1))

    def test_leave_passes_except_exception_and_ends_a_flat_script_with_0(self):
        agent = self.agent(LEAVE)
        script = """
            try:
                cultivar.current().report({"loss": 1})
            except Exception:
                print("swallowed")
            finally:
                print("tidied")
            print("went on")
        """
        self.assertEqual(self.succeed(script, agent), ["tidied"])

    def test_a_leave_that_was_swallowed_comes_again(self):
        agent = self.agent({"save": {"dir": "/staging"}}, LEAVE)
        script = """
            def train(trial):
                try:
                    trial.save_and_leave(print)
                except BaseException:
                    trial.report({"loss": 1})
                print("went on")
            cultivar.run(train)
            print("returned")
        """
        self.assertEqual(self.succeed(script, agent), ["/staging", "returned"])
        self.assertEqual(agent.requests, [{"saveAndLeave": {"offer": "lazy"}}, "saved"])

    def test_a_failed_save_is_told_to_the_agent_and_outranks_its_answer(self):
        script = """
            def save(folder):
                raise OSError("disk full")
            cultivar.run(lambda trial: trial.report({"loss": 1}, save))
        """
        for answer in [LEAVE, HANG_UP]:
            agent = self.agent({"save": {"dir": "/staging"}}, answer)
            self.fail_with("OSError: disk full", script, agent)
            self.assertEqual(agent.requests[1], {"saveFailed": {"cause": "OSError: disk full"}})

    def test_what_is_neither_a_function_nor_a_folder_is_refused_at_once(self):
        self.fail_with("save is a function", "cultivar.current().report({'loss': 1}, {})")
        for path in ["missing/", "script.py", ""]:
            self.fail_with("it is not a folder", f"cultivar.current().report({{'loss': 1}}, {path!r})")

    def test_a_folder_is_offered_by_its_absolute_path(self):
        (self.folder / "state").mkdir()
        script = """
            import pathlib
            cultivar.current().report({"loss": 1}, "state")
            cultivar.current().save_and_leave(pathlib.Path("state"))
        """
        agent = self.agent(CONTINUE, LEAVE)
        self.succeed(script, agent)
        offer = {"folder": str(self.folder / "state")}
        report = {"metrics": {"loss": 1}, "offer": offer, "last": False}
        self.assertEqual(agent.requests, [{"report": report}, {"saveAndLeave": {"offer": offer}}])

    def test_a_report_from_inside_save_is_an_error_and_no_deadlock(self):
        agent = self.agent({"save": {"dir": "/staging"}}, CONTINUE)
        script = "cultivar.current().report({}, lambda folder: cultivar.current().report({}))"
        self.fail_with("a report is under way", script, agent)

    def test_an_agent_that_refuses_or_has_gone_is_a_failure(self):
        script = "cultivar.run(lambda trial: trial.report({'loss': 1}))"
        self.fail_with("the Cultivar agent refused: too many", script, self.agent({"refused": "too many"}))
        self.fail_with("it closed the connection", script, self.agent(HANG_UP))
        self.fail_with("unexpected reply 'exit'", script, self.agent("exit"))
        self.fail_with("cannot talk to the Cultivar agent at nowhere", script, CULTIVAR_SOCKET="nowhere")

    def test_a_wait_at_a_barrier_outlasts_the_programs_socket_timeout(self):
        script = "import socket; socket.setdefaulttimeout(0.001); cultivar.current().report({})"
        self.succeed(script, self.agent(lambda: time.sleep(0.1) or CONTINUE))

    def test_children_can_use_the_trial_and_leave_the_parents_connection_alone(self):
        agent = self.agent(*[CONTINUE] * 4)
        script = """
            import multiprocessing
            def work(trial, method):
                trial.report({"from": method, "lr": trial.params["lr"], "interrupted": trial.interrupted})
            if __name__ == "__main__":
                trial = cultivar.current(defaults={"lr": 1})
                trial.report({"from": "parent"})
                for method in ["fork", "spawn"]:
                    child = multiprocessing.get_context(method).Process(target=work, args=(trial, method))
                    child.start()
                    child.join()
                trial.report({"from": "parent"})
        """
        self.succeed(script, agent)
        children = [{"from": method, "lr": 1, "interrupted": False} for method in ["fork", "spawn"]]
        self.assertEqual(agent.metrics(), [{"from": "parent"}, *children, {"from": "parent"}])
        self.assertEqual(agent.connections, 3)


class Values(ScriptTest):
    def reported(self, imports, metrics):
        agent = self.agent(CONTINUE)
        self.succeed(f"import {imports}\ncultivar.current().report({metrics})", agent)
        return agent.metrics()[0]

    def test_numbers_that_json_lacks_are_spelled_out(self):
        metrics = self.reported("math", "{'a': math.nan, 'b': math.inf, 'c': [-math.inf, 1e-320]}")
        self.assertEqual(metrics, {"a": "NaN", "b": "Infinity", "c": ["-Infinity", 1e-320]})

    def test_nested_names_are_joined_and_text_stays_text(self):
        given = r"{'eval': {'f1': {0: decimal.Decimal('.5')}}, 'note': '007\né\udc80', 'at': pathlib.Path('a/b')}"
        self.assertEqual(self.reported("decimal, pathlib", given), {"eval/f1/0": 0.5, "note": "007\né?", "at": "a/b"})

    def test_what_cannot_be_reported_is_named_and_ends_no_iteration(self):
        script = """
            for metrics in [0.5, {"loss": object()}, {"loss": 1j}, {"a/b": 1, "a": {"b": 2}}]:
                try:
                    cultivar.current().report(metrics)
                except (TypeError, ValueError) as error:
                    print(cultivar.current().iteration, error)
        """
        expected = [
            '0 metrics are names and values, as in {"loss": 0.5}, not a float',
            "0 the metric 'loss' is of the type object, which is neither a real number nor text",
            "0 the metric 'loss' is of the type complex, which is neither a real number nor text",
            "0 the metric 'a/b' is given twice",
        ]
        self.assertEqual(self.succeed(script), expected)
