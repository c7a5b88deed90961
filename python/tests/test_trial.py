"""What a script learns about its trial."""

import json
import os

from harness import CONTINUE, ScriptTest

TWO_RANKS = json.dumps({rank: {"CULTIVAR_OUTPUT_DIR": f"/out/{rank}", "SHARED": None} for rank in "23"})


class Alone(ScriptTest):
    def test_a_script_runs_on_its_defaults_and_saves_nothing(self):
        script = """
            def train(trial):
                print(trial, trial.is_managed, trial.interrupted, trial.restore_dir, trial.output_dir, trial.world_size)
                trial.report({"loss": 0.5, "note": "fine"}, lambda folder: print("saved"))
                trial.save_and_leave(lambda folder: print("saved"))
            cultivar.run(train, defaults={"lr": 0.1})
        """
        trial = "<Trial local rank=0 iteration=0 params={'lr': 0.1}> False False None . 1"
        self.assertEqual(self.succeed(script), [trial, 'iteration 1: loss=0.5 note="fine"'])

    def test_a_reader_that_has_gone_does_not_stop_training(self):
        read, write = os.pipe()
        os.close(read)
        self.addCleanup(os.close, write)
        self.succeed("for step in range(3): cultivar.current().report({'step': step})", stdout=write)

    def test_a_train_function_that_yields_is_refused(self):
        self.fail_with("its body never ran", "cultivar.run(lambda trial: (yield {'loss': 1}))")


class Parameters(ScriptTest):
    def test_a_dotted_name_leads_into_nested_values_and_a_missing_one_names_the_others(self):
        params = {"CULTIVAR_PARAMS": '{"optimizer": {"lr": 0.1}, "a": 1, "a.b": null}'}
        script = """
            trial = cultivar.current()
            print(trial.param("optimizer.lr"), trial.params["optimizer"], trial.param("a.b", 5), trial.param("a.c", None))
        """
        self.assertEqual(self.succeed(script, **params), ["0.1 {'lr': 0.1} None None"])
        missing = "there is no parameter 'lr'; the trial has ['a', 'a.b', 'optimizer']"
        self.fail_with(missing, "cultivar.current().param('lr')", **params)

    def test_defaults_fill_gaps_at_any_depth_and_lend_numbers_their_type(self):
        script = """
            defaults = {"adam.betas": (0.9, 0.99), "adam": {"eps": 1e-8}, "width": 64, "depth": 2, "flag": 1.0}
            print(cultivar.current(defaults=defaults).params)
        """
        given = '{"adam": {"betas": [0, 0.5]}, "width": 32.0, "depth": 2.5, "flag": true}'
        filled = "{'adam': {'betas': [0.0, 0.5], 'eps': 1e-08}, 'width': 32, 'depth': 2.5, 'flag': True}"
        self.assertEqual(self.succeed(script, CULTIVAR_PARAMS=given), [filled])

    def test_text_is_read_as_utf8_in_any_locale(self):
        script = "print(ascii(cultivar.current().params))"
        plain_c = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
        self.assertEqual(self.succeed(script, CULTIVAR_PARAMS='{"city": "Köln"}', **plain_c), [r"{'city': 'K\xf6ln'}"])

    def test_a_malformed_variable_is_named(self):
        for name, value in [("CULTIVAR_PARAMS", "{lr: 1}"), ("CULTIVAR_PARAMS", "[]"), ("CULTIVAR_ITERATION", "-1")]:
            self.fail_with(f"cultivar.Error: {name} is not valid", "cultivar.current()", **{name: value})


class Restoring(ScriptTest):
    def test_a_restore_that_was_never_looked_at_fails_the_first_report(self):
        agent, restore = self.agent(CONTINUE), {"CULTIVAR_RESTORE_DIR": "/restore", "CULTIVAR_ITERATION": "4"}
        for call in ["report({'loss': 1})", "save_and_leave(print)"]:
            self.fail_with("a checkpoint waits in /restore", f"cultivar.current().{call}", agent, **restore)
        self.assertEqual(agent.requests, [])

        script = """
            print(cultivar.current().restore_dir / "model")
            cultivar.current().report({"loss": 1})
            print(cultivar.current().iteration)
        """
        self.assertEqual(self.succeed(script, agent, **restore), ["/restore/model", "5"])

    def test_an_interrupt_is_seen_once_its_file_exists(self):
        script = """
            print(cultivar.current().interrupted)
            open("flag", "w").close()
            print(cultivar.current().interrupted)
        """
        self.assertEqual(self.succeed(script, CULTIVAR_INTERRUPT_FILE=self.folder / "flag"), ["False", "True"])


class ExternalLauncher(ScriptTest):
    def test_a_process_takes_the_variables_of_its_rank(self):
        script = "import os; print(cultivar.current().rank, cultivar.current().output_dir, os.environ.get('SHARED'))"
        self.assertEqual(self.succeed(script, CULTIVAR_RANKS=TWO_RANKS, RANK="3", SHARED="pod"), ["3 /out/3 None"])

    def test_a_pods_only_rank_need_not_be_named(self):
        only = json.dumps({"5": {"CULTIVAR_OUTPUT_DIR": "/out/5"}})
        self.assertEqual(self.succeed("print(cultivar.current().output_dir)", CULTIVAR_RANKS=only), ["/out/5"])

    def test_rank_minus_one_is_rank_zero(self):
        script = "print(cultivar.current().rank, cultivar.current().output_dir)"
        self.assertEqual(self.succeed(script, RANK="-1"), ["0 ."])
        only = json.dumps({"0": {"CULTIVAR_OUTPUT_DIR": "/out/0"}})
        self.assertEqual(self.succeed(script, RANK="-1", CULTIVAR_RANKS=only), ["0 /out/0"])

    def test_a_missing_or_foreign_rank_names_the_pods_own(self):
        for rank, shown in [("", "not set"), ("4", "4")]:
            message = f"RANK is {shown}, but this pod's ranks are [2, 3]"
            self.fail_with(message, "cultivar.current()", CULTIVAR_RANKS=TWO_RANKS, RANK=rank)
