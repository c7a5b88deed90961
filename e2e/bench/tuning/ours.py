"""Cultivar's tuning crate, through its `search-bench` example as a child process."""

import json
import math
import subprocess
import time
from typing import Any

from functions import Parameter
from replay import Snap
from tasks import Task


class Cultivar:
    def __init__(self, program: str) -> None:
        self.child = subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def send(self, **request: dict) -> None:
        print(json.dumps(request), file=self.child.stdin, flush=True)

    def call(self, **request: dict) -> Any:
        self.send(**request)
        assert self.child.stdout
        return json.loads(self.child.stdout.readline())

    def start(self, algorithm: str, parameters: list[Parameter], seed: int, samples: int, **more: object) -> None:
        declared = [
            {"name": p.name, "kind": {p.kind: p.range}, "when": p.when and f"{p.when[0]} in {json.dumps(p.when[1])}"}
            for p in parameters
        ]
        self.send(start={"algorithm": algorithm, "seed": seed, "samples": samples, "parameters": declared, **more})

    def ask(self) -> dict:
        return self.call(ask={})

    def tell(self, params: dict, losses: list[float], excess: list[float]) -> None:
        self.send(tell={"params": params, "losses": losses, "excess": excess})

    def cpu_seconds(self) -> float:
        """The child's, so it includes reading the request and writing the reply. This is Linux's id for its clock."""
        return time.clock_gettime(~self.child.pid << 3 | 2)


class Asha:
    """A search under ASHA with its default factor, as the replay drives it."""

    def __init__(
        self, cultivar: Cultivar, task: Task, seed: int, algorithm: str, promote: bool, **more: object
    ) -> None:
        self.cultivar, self.names = cultivar, task.names
        asha = {"factor": 4, "iterations": task.losses.shape[1], "promote": promote}
        parameters = [Parameter(name, "float", (0, 1, False)) for name in self.names]
        cultivar.start(algorithm, parameters, seed, len(task.losses), asha=asha, **more)

    def next(self, trial: int, snap: Snap) -> int:
        work = self.cultivar.call(next={})
        if isinstance(work, int):
            return work
        self.cultivar.send(begin={"params": dict(zip(self.names, snap([work[it] for it in self.names]), strict=True))})
        return trial

    def report(self, trial: int, epoch: int, loss: float) -> bool:
        return self.cultivar.call(
            report={"trial": trial, "iteration": epoch, "loss": loss if math.isfinite(loss) else None}
        )
