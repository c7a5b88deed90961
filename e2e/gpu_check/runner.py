"""Runs an Experiment of the trainer on the local runner, and reads its store."""

import json
import subprocess
from pathlib import Path
from typing import Any

from .context import Context, Params, require
from .processes import cause


class Trial:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.record = json.loads((folder / "trial.json").read_text())
        self.rows = [json.loads(line) for line in (folder / "result.json").read_text().splitlines()]
        self.clones = [json.loads(path.read_text()) for path in sorted(folder.glob("clones/*.json"))]

    def last_checkpoint(self) -> Path:
        manifests = sorted(self.folder.glob("checkpoints/*/manifest.json"))
        require(manifests, f"{self.folder.name} has no checkpoint")
        return manifests[-1].with_name("rank_0")


class Runner:
    """All the trials share one pod, and so one GPU."""

    def __init__(self, context: Context, name: str, trials: int, fixed: Params, spec: dict[str, Any]) -> None:
        self.context, self.name, self.count = context, name, trials
        self.params = context.params(fixed)
        self.store, self.log = context.folder / "store", context.folder / f"{name}.log"
        container = {"name": "trainer", "command": [str(context.programs / "cultivar-trainer")]}
        whole = spec | {
            "objective": {"metric": "loss", "mode": "Minimize"},
            "parameters": spec["parameters"] + [{"name": key, "value": value} for key, value in self.params.items()],
            "parallelism": trials,
            # A retry would hide a crash.
            "failures": {"retries": 0},
            "workers": {
                "trialsPerGroup": trials,
                "reuse": "Process",
                "template": {"spec": {"containers": [container]}},
            },
        }
        metadata = {"name": name, "namespace": "default"}
        file = context.folder / f"{name}.json"
        file.write_text(
            json.dumps(
                {"apiVersion": "cultivar.dev/v1alpha1", "kind": "Experiment", "metadata": metadata, "spec": whole}
            )
        )
        command = [str(context.programs / "kubectl-cultivar"), "run", "--local", str(file), "--store", str(self.store)]
        with open(self.log, "wb") as log:
            self.process = subprocess.Popen(command, env=context.variables(), stdout=log, stderr=log)

    def last_words(self) -> str:
        return cause(self.log.read_text(errors="replace"))

    def wait(self, expected: int) -> list[Trial]:
        code = self.process.wait()
        require(code == expected, f"the runner ended with code {code}, not {expected}: {self.last_words()}")
        trials = [Trial(path.parent) for path in sorted(self.store.glob(f"default/{self.name}/*/trial.json"))]
        require(len(trials) == self.count, f"the store has {len(trials)} trials, not {self.count}")
        for trial in trials:
            # There is no file until something is printed.
            log = trial.folder / "worker_0/stderr.log"
            self.context.require_device(log.read_text(errors="replace") if log.exists() else "", self.params)
        return trials
