"""Optuna's samplers, or Rustuna's, on a space of `functions.py`."""

import time
from typing import Any

from functions import Parameter


class Study:
    cpu_seconds = staticmethod(time.process_time)

    def __init__(self, parameters: list[Parameter], study: Any) -> None:
        self.parameters, self.study = parameters, study

    def ask(self) -> dict:
        self.trial = trial = self.study.ask()
        params: dict = {}
        for p in self.parameters:
            if p.when and params.get(p.when[0]) not in p.when[1]:
                continue
            if p.kind == "choice":
                params[p.name] = trial.suggest_categorical(p.name, list(p.range))
            else:
                suggest = trial.suggest_float if p.kind == "float" else trial.suggest_int
                params[p.name] = suggest(p.name, *p.range[:2], log=p.range[2])
        return params

    def tell(self, params: dict, losses: list[float], excess: list[float]) -> None:
        for position, amount in enumerate(excess):
            self.trial.set_constraint(str(position), amount)
        self.study.tell(self.trial.number, losses)
