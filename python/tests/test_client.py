"""The client as users get it: both wheels in a fresh environment outside the checkout, with real local searches."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import textwrap
import time
import unittest
from pathlib import Path
from unittest import mock

from harness import PACKAGE

PRELUDE = """
import cultivar, json, os, pathlib, shutil, sys, time

def train(trial):
    total = float((trial.restore_dir / "total").read_text()) if trial.restore_dir else 0.0
    while True:
        while trial.iteration == 1 and os.path.exists(os.environ["HERE"] + "/closed") and not trial.interrupted:
            pathlib.Path(os.environ["HERE"], "waiting").touch()
            time.sleep(0.02)
        total += trial.params["optimizer"]["lr"] * GAIN
        trial.report({"total": total, "loss": float("nan")}, lambda folder: (folder / "total").write_text(str(total)))

GAIN = 1
SPACE = {"optimizer": {"lr": cultivar.Grid([0.5, 1.0]), "kind": "007"}}
SEARCH = dict(metric="total", mode="max", iterations=3, local=True)
"""


class Client(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.venv = Path(tempfile.mkdtemp())
        cls.addClassCleanup(shutil.rmtree, cls.venv)
        plugin = Path(os.environ["CARGO_TARGET_DIR"], "debug/kubectl-cultivar")
        subprocess.run([PACKAGE.parent / "e2e/scripts/venv.sh", cls.venv, plugin], check=True, capture_output=True)

    def setUp(self):
        self.folder = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.folder)
        (self.folder / "tmp").mkdir()
        here = str(self.folder)
        self.env = {"PATH": "/usr/bin:/bin", "HOME": here, "HERE": here, "TMPDIR": f"{here}/tmp"}

    def start(self, script):
        (self.folder / "search.py").write_text(PRELUDE + textwrap.dedent(script))
        command = [self.venv / "bin/python", "search.py"]
        pipe = subprocess.PIPE
        return subprocess.Popen(command, cwd=self.folder, env=self.env, stdout=pipe, stderr=pipe, text=True)

    def printed(self, script):
        with self.start(script) as process:
            stdout, self.said = process.communicate()
        self.assertEqual(process.returncode, 0, self.said)
        return stdout.splitlines()

    def test_a_search_gives_its_best_its_tables_its_model_and_its_yaml(self):
        lines = self.printed("""
            run = cultivar.tune(train, SPACE, **SEARCH, spec={"checkpoints": {"keepBest": 2}}).wait()
            print(cultivar.__file__.startswith(os.path.dirname(os.path.dirname(sys.executable))))
            print(run.best.value, run.best.parameters, (run.best.download("model") / "total").read_text())
            print(run.trials()[["phase", "score", "config/optimizer.kind"]].values.tolist())
            history = cultivar.get(run.name).history()
            print(history["total"].tolist(), history["loss"].dtype, history["config/optimizer.kind"][0])
            print("keepBest: 2" in run.to_yaml())
            print(cultivar.get(run.name, store=shutil.move("cultivar-results/default", "moved")).best.value)
        """)
        expected = [
            "True",
            "3.0 {'optimizer': {'kind': '007', 'lr': 1.0}} 3.0",
            "[['Succeeded', 3.0, '007'], ['Succeeded', 1.5, '007']]",
            "[0.5, 1.0, 1.5, 1.0, 2.0, 3.0] float64 007",
            "True",
            "3.0",
        ]
        self.assertEqual(lines, expected)
        self.assertNotIn("arning", self.said)

    def test_an_edit_gives_new_results_also_under_the_same_name_and_in_a_module_beside_the_script(self):
        script = """
            import helper
            class Net: columns = {"age", "fare", "cabin", "deck"}
            def score(trial): return {"total": helper.gain() * (len(Net().columns) // 4)}
            for name in [None, "mine"]:
                run = cultivar.tune(score, metric="total", mode="max", local=True, name=name).wait()
                print(name and run.name, run.best.value)
        """
        for gain, name in [(1, "mine"), (1, "mine"), (20, "mine-v2")]:
            (self.folder / "helper.py").write_text(f"def gain(): return {gain}")
            self.assertEqual(self.printed(script), [f"None {gain}.0", f"{name} {gain}.0"])

    def test_a_trial_can_pickle_its_own_classes_also_for_a_process_that_it_spawns(self):
        (self.folder / "helper.py").write_text("class Row: size = 3")
        lines = self.printed("""
            import helper, multiprocessing
            class Net: width = 2
            def area(net, row): return net.width * row.size
            def score(trial):
                with multiprocessing.get_context("spawn").Pool(1) as pool:
                    return {"total": pool.apply_async(area, (Net(), helper.Row())).get(100)}
            print(cultivar.tune(score, metric="total", mode="max", local=True).wait().best.value)
        """)
        self.assertEqual(lines, ["6.0"])

    def test_an_interrupted_wait_leaves_it_running_and_it_can_be_suspended_resumed_and_extended(self):
        (self.folder / "closed").touch()
        with self.start('run = cultivar.tune(train, SPACE, **SEARCH, name="long"); run.wait()') as process:
            while not (self.folder / "waiting").exists() and process.poll() is None:
                time.sleep(0.02)
            process.send_signal(signal.SIGINT)
            self.assertIn("long goes on. Get back to it with cultivar.get('long')", process.communicate()[1])
        lines = self.printed("""
            run = cultivar.get("long")
            print(run.status["phase"] in ("Pending", "Running"))
            run.suspend()
            print(run.status["phase"])
            os.remove("closed")
            print(run.resume().wait().best.value, run.extend(iterations=5).wait().best.value, len(run.history()))
        """)
        self.assertEqual(lines, ["True", "Suspended", "3.0 5.0 10"])

    def test_in_a_repository_it_goes_on_with_the_same_code_wherever_its_results_are(self):
        (self.folder / ".git").mkdir()
        (self.folder / ".gitignore").write_text("tmp\n*.pickle\n")
        lines = self.printed("""
            print(cultivar.tune(train, SPACE, **SEARCH).wait().best.value)
            run = cultivar.tune(train, SPACE, **SEARCH, code=".", spec={"storage": {"path": "runs/june"}}).wait()
            run.best.download("model")
            print(run.extend(iterations=4).wait().best.value, run.status["folder"], "otherRevisions" in run.status)
        """)
        self.assertEqual(lines, ["3.0", "4.0 runs/june False"])

    def test_after_an_edit_to_a_script_an_extension_goes_on_and_a_new_call_starts_afresh(self):
        lines = self.printed("""
            script = pathlib.Path("train.sh").resolve()
            def call(): return cultivar.tune(["sh", str(script)], metric="total", mode="max", local=True, name="mine")
            for total, go in enumerate([call, lambda: run.extend(samples=2), call, lambda: run.extend(samples=3)]):
                script.write_text(f"cultivar-agent report total={total}")
                run = go().wait()
                print(run.status["folder"], *sorted(run.trials()["score"]))
        """)
        self.assertEqual(lines[:2], ["default/mine 0.0", "default/mine 0.0 1.0"])
        self.assertEqual(lines[2:], ["default/mine-2 2.0 2.0", "default/mine-2 2.0 2.0 3.0"])

    def test_a_failed_search_raises_with_the_trials_traceback(self):
        lines = self.printed("""
            def broken(trial): return 1 / 0
            try:
                cultivar.tune(broken, local=True, spec={"failures": {"retries": 0}}).wait()
            except cultivar.ExperimentFailed as error:
                print(error)
        """)
        self.assertIn("in broken", "".join(lines))
        self.assertEqual(lines[-1], "ZeroDivisionError: division by zero")

    def test_a_python_of_another_version_is_named_and_not_retried(self):
        lines = self.printed("""
            from unittest import mock
            with mock.patch("cultivar.client._function.sys") as system:
                system.version_info.major, system.version_info.minor, system.modules, system.argv = 3, 2, {}, []
                run = cultivar.tune(train, SPACE, **SEARCH)
            try:
                run.wait()
            except cultivar.ExperimentFailed as error:
                print(error)
        """)
        present = f"{sys.version_info.major}.{sys.version_info.minor}"
        self.assertIn(f"comes from Python 3.2, and the image has Python {present}", "".join(lines))
        self.assertIn("noRetryExitCodes", "".join(lines))

    def test_a_command_with_its_code_runs_under_a_scheduler(self):
        (self.folder / "app").mkdir()
        (self.folder / "app/train.sh").write_text("while cultivar-agent report total=$1; do :; done")
        lines = self.printed("""
            run = cultivar.tune(
                ["sh", "train.sh", "${params.k}"], {"k": cultivar.Grid([9, 1])}, **SEARCH, code="app", parallelism=1,
                scheduler=cultivar.Asha(reduction_factor=2),
            )
            print(run.wait().trials()[["phase", "iteration"]].values.tolist())
        """)
        self.assertEqual(lines, ["[['Succeeded', 3], ['Stopped', 1]]"])

    def test_promotion_a_prior_and_further_criteria_reach_the_search_and_its_results(self):
        lines = self.printed("""
            def sized(trial):
                k = int((trial.restore_dir / "k").read_text()) if trial.restore_dir else trial.params["k"]
                for _ in range(trial.iteration, 3):
                    trial.report({"total": k, "kb": 10 * k}, lambda folder: (folder / "k").write_text(str(k)))

            # The best comes last and goes straight on, or comes second, pauses and is promoted.
            for seed in (6, 1):
                run = cultivar.tune(
                    sized, {"k": cultivar.Choice([1, 2, 3], prior=3, confidence="High")}, **SEARCH, samples=3, algorithm="Auto",
                    scheduler=cultivar.Asha(promote=True), others={"kb": "min"}, constraints=["kb < 30"], parallelism=1, seed=seed,
                ).wait()
                print(run.trials().sort_values("trial")["config/k"].tolist())
                print([(it.value, it.others) for it in run.pareto], run.status["algorithm"])
                print(run.trials().set_index("config/k").sort_index()[["iteration", "feasible", "pareto"]].values.tolist())
        """)
        front, trials = (
            "[(2.0, {'kb': 20.0}), (1.0, {'kb': 10.0})] Forest",
            [[1, True, True], [3, True, True], [1, False, False]],
        )
        self.assertEqual(lines, ["[3, 1, 2]", front, str(trials), "[3, 2, 1]", front, str(trials)])

    def test_mistakes_are_named_before_anything_starts(self):
        lines = self.printed("""
            import threading
            lock = threading.Lock()
            for function, space, more in [
                (train, {"lr": cultivar.Float(0, 1, log=True)}, {}),
                (train, {"act": cultivar.Choice([abs])}, {}),
                (train, {}, {"spec": {"paralelism": 2}}),
                (train, {}, {"local": False}),
                (lambda: 1, {}, {}),
                (lambda trial: lock, {}, {}),
            ]:
                try:
                    cultivar.tune(function, space, **{**SEARCH, **more})
                except (cultivar.ClientError, TypeError) as error:
                    print(error)
            print(os.path.exists("cultivar-results"))
        """)
        causes = [
            "log scale",
            "the parameter act has",
            "did you mean parallelism",
            "an image",
            "one argument",
            "pickled",
        ]
        self.assertEqual([cause in line for cause, line in zip(causes, lines)], [True] * 6, lines)
        self.assertEqual(lines[6:], ["False"])

    def test_a_notebook_tunes_a_function_of_its_own_and_again_after_an_edit(self):
        import nbformat
        from nbclient import NotebookClient

        tune = "print(cultivar.tune(train, SPACE, **SEARCH).wait().best.value)"
        cells = [nbformat.v4.new_code_cell(source) for source in [PRELUDE, tune, "GAIN = 2", tune]]
        notebook = nbformat.v4.new_notebook(cells=cells)
        kernel = self.folder / "jupyter/kernels/fresh"
        kernel.mkdir(parents=True)
        command = [str(self.venv / "bin/python"), "-m", "ipykernel_launcher", "-f", "{connection_file}"]
        (kernel / "kernel.json").write_text(json.dumps({"argv": command, "display_name": "fresh", "env": self.env}))
        places = {"JUPYTER_PATH": str(self.folder / "jupyter"), "JUPYTER_RUNTIME_DIR": self.env["TMPDIR"]}
        with mock.patch.dict(os.environ, places):
            NotebookClient(notebook, kernel_name="fresh", resources={"metadata": {"path": self.folder}}).execute()

        shown = ["".join(output["text"] for output in notebook.cells[index].outputs) for index in (1, 3)]
        self.assertEqual([text.split()[-1] for text in shown], ["3.0", "6.0"])
        self.assertIn("[====================] 2 of 2 trials finished", shown[0])
