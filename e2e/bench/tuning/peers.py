"""The other tuners' own searchers and schedulers, as the replay drives them."""

import logging
import math
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import optuna
import sklearn
from ray.tune.schedulers import ASHAScheduler
from replay import Snap
from runs import Entrant
from syne_tune.backend.trial_status import Trial
from syne_tune.config_space import uniform
from syne_tune.optimizer.baselines import ASHACQR
from tasks import Task

optuna.logging.set_verbosity(optuna.logging.ERROR)
logging.getLogger("syne_tune").setLevel(logging.ERROR)
# Checks of arguments take most of the time of such small fits, and change no result.
sklearn.set_config(assume_finite=True, skip_parameter_validation=True)
FACTORS = (3, 4, 6)
UNIT = optuna.distributions.FloatDistribution(0, 1)


def finite(task: Task, loss: float) -> float:
    """The peers' models can't take NaN, and their rankings would pass it."""
    return loss if math.isfinite(loss) else 2 * float(np.median(task.best_losses)) + 1


class Optuna:
    def __init__(self, task: Task, seed: int, sampler: str, pruner: str | None, factor: int) -> None:
        self.task, self.last = task, task.losses.shape[1]
        pruners: dict[str | None, optuna.pruners.BasePruner] = {
            "halving": optuna.pruners.SuccessiveHalvingPruner(1, factor),
            "hyperband": optuna.pruners.HyperbandPruner(1, self.last, factor),
            None: optuna.pruners.NopPruner(),
        }
        samplers = {"TPE": optuna.samplers.TPESampler, "random": optuna.samplers.RandomSampler}
        self.storage = optuna.storages.InMemoryStorage()
        self.study = optuna.create_study(
            study_name=str(seed), storage=self.storage, sampler=samplers[sampler](seed=seed), pruner=pruners[pruner]
        )
        self.trials: list[optuna.Trial] = []

    def next(self, trial: int, snap: Snap) -> int:
        self.trials.append(self.study.ask(dict.fromkeys(self.task.names, UNIT)))
        for name, value in zip(self.task.names, snap(list(self.trials[trial].params.values())), strict=True):
            self.storage.set_trial_param(trial, name, value, UNIT)
        return trial

    def report(self, trial: int, epoch: int, loss: float) -> bool:
        self.trials[trial].report(finite(self.task, loss), epoch)
        if epoch == self.last:
            self.study.tell(trial, finite(self.task, loss))
        elif self.trials[trial].should_prune():
            self.study.tell(trial, state=optuna.trial.TrialState.PRUNED)
            return False
        return True


class Ray:
    """Its ASHA, with a searcher that is told each trial's last value, as `OptunaSearch` is."""

    def __init__(self, task: Task, seed: int, sampler: str, factor: int) -> None:
        self.task, self.searcher = task, Optuna(task, seed, sampler, None, factor)
        self.scheduler = ASHAScheduler("epoch", "loss", "min", self.searcher.last, reduction_factor=factor)

    def next(self, trial: int, snap: Snap) -> int:
        self.scheduler.on_trial_add(None, SimpleNamespace(trial_id=trial))
        return self.searcher.next(trial, snap)

    def report(self, trial: int, epoch: int, loss: float) -> bool:
        result = {"epoch": epoch, "loss": finite(self.task, loss)}
        goes_on = self.scheduler.on_trial_result(None, SimpleNamespace(trial_id=trial), result) == "CONTINUE"
        if not goes_on:
            self.searcher.study.tell(trial, result["loss"])
        return goes_on


class SyneTune:
    def __init__(self, task: Task, seed: int, factor: int) -> None:
        np.random.seed(seed)
        space = {name: uniform(0, 1) for name in task.names}
        self.task, self.trials = task, list[Trial]()
        self.scheduler = ASHACQR(
            space, "loss", "epoch", task.losses.shape[1], random_seed=seed, reduction_factor=factor
        )

    def next(self, trial: int, snap: Snap) -> int:
        suggested = self.scheduler.suggest().config
        config = dict(zip(self.task.names, snap([suggested[name] for name in self.task.names]), strict=True))
        self.trials.append(Trial(trial, config, datetime.now(UTC)))
        self.scheduler.on_trial_add(self.trials[trial])
        return trial

    def report(self, trial: int, epoch: int, loss: float) -> bool:
        result = {"epoch": epoch, "loss": finite(self.task, loss)}
        return self.scheduler.on_trial_result(self.trials[trial], result) == "CONTINUE"


def settings(folder: Path | None) -> dict[str, list[Entrant]]:
    """Those that Optuna and Ray Tune each choose among."""
    optunas = [("halving", factor) for factor in FACTORS] + [("hyperband", 3)]
    return {
        "Optuna": [
            Entrant(f"Optuna, TPE, {pruner} by {n}", partial(Optuna, sampler="TPE", pruner=pruner, factor=n), folder)
            for pruner, n in optunas
        ],
        "Ray Tune": [
            Entrant(f"Ray Tune, {sampler}, ASHA by {n}", partial(Ray, sampler=sampler, factor=n), folder)
            for sampler in ("random", "TPE")
            for n in FACTORS
        ],
    }


def syne_tune(factor: int, folder: Path | None) -> Entrant:
    return Entrant(f"Syne Tune, CQR, ASHA by {factor}", partial(SyneTune, factor=factor), folder)
