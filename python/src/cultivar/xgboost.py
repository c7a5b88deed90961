"""`xgboost.train(..., callbacks=[cultivar.xgboost.Callback(rounds)])`"""

from __future__ import annotations

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from xgboost import Booster
from xgboost.callback import TrainingCallback

from ._errors import Error
from ._reporter import Reporter

__all__ = ["Callback"]

_FILE = "model.ubj"
# An attribute of the model, so that it outlasts a restore: how many of its rounds came with the initialCheckpoint.
_INITIAL_ROUNDS = "cultivar_initial_rounds"


class Callback(TrainingCallback):  # type: ignore[misc]
    """Restores the booster, reports every `every` rounds with it on offer, and stops training when told to.

    XGBoost counts rounds from 0 after a restore, so the callback is given the total as `rounds`, and a learning rate
    that depends on the round as `schedule`.
    """

    def __init__(self, rounds: int, *, every: int = 1, schedule: Callable[[int], float] | None = None) -> None:
        super().__init__()
        if rounds < 1 or every < 1:
            raise ValueError(f"rounds and every must be at least 1, and are {rounds} and {every}")
        self._rounds, self._every, self._schedule = rounds, every, schedule
        self._reporter = Reporter()
        self._history: Any = {}
        self._first = self._reported = 0
        self._rate: object = None
        self._best: object = None

    @property
    def told_to_leave(self) -> bool:
        """Whether Cultivar ended training: the trial is complete, stopped, paused or about to be cloned."""
        return self._reporter.left

    def before_training(self, model: Any) -> Any:
        if not isinstance(model, Booster):
            raise Error("xgboost.cv has no one model to save: use xgboost.train, or pass cv's result to trial.report")
        self._reporter.begin(1, "set workers.replicas and workers.processesPerPod to 1")
        checkpoint = self._reporter.restore(_FILE)
        if checkpoint:
            # A model brings its objective's settings, such as scale_pos_weight, and resets the others.
            config = model.save_config()
            model.load_model(checkpoint)
            was, now = _shape(model.save_config()), _shape(config)
            if was != now:
                is_initial = self._reporter.trial.restore_is_initial
                advice = "those must be the initialCheckpoint's" if is_initial else "make those `mutable: false`"
                raise Error(f"the checkpoint has {was}, and this run has {now}: {advice}")
            model.load_config(config)
        if self._reporter.trial.restore_is_initial:
            # With another run's best_iteration, scikit-learn's predict would leave out all the new trees.
            model.set_attr(best_iteration=None, best_score=None, **{_INITIAL_ROUNDS: str(model.num_boosted_rounds())})
        self._first = self._reported = _done(model)
        self._rate = _rate(model)
        return model

    def before_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
        self._history, self._best = evals_log, _best(model)
        done = _done(model)
        if _rate(model) != self._rate:
            raise Error(
                "another callback changes the learning rate, and would start its schedule anew after a restore: "
                "give the function to this one, as Callback(rounds, schedule=...)"
            )
        # Not after the last report, so that the callbacks that follow have seen its round.
        if self.told_to_leave or done >= self._rounds:
            return True
        if done > self._first and self._reporter.interrupted():
            self._reporter.save_and_leave(partial(_save, model))
            return True
        if self._schedule:
            model.set_param("learning_rate", self._schedule(done))
            self._rate = _rate(model)
        return False

    def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
        if not evals_log:
            raise Error('there is no score to report: pass evals=[(matrix, "valid")], or eval_set to fit')
        if _best(model) != self._best:
            # An EarlyStopping that is listed first counted the model's rounds before they were restored.
            model.set_attr(best_iteration=str(model.num_boosted_rounds() - 1))
        done = _done(model)
        if done % self._every == 0 or done == self._rounds:
            self._report(model, last=done == self._rounds)
        return False

    def after_training(self, model: Any) -> Any:
        # Something else has stopped training between two reports, or has cut the model back to before the last.
        done = _done(model)
        if not self.told_to_leave and done != self._reported and done > self._first:
            self._report(model, last=True)
        return model

    def _report(self, model: Any, last: bool) -> None:
        self._reported = _done(model)
        # Not simply the newest: early stopping may have cut the model back to its best round.
        index = self._reported - self._first - 1
        scores = {data: {name: values[index] for name, values in log.items()} for data, log in self._history.items()}
        self._reporter.report({**scores, "rounds": self._reported}, partial(_save, model), last)


def _done(model: Any) -> int:
    return int(model.num_boosted_rounds()) - int(model.attr(_INITIAL_ROUNDS) or 0)


def _best(model: Any) -> tuple[str | None, str | None]:
    return model.attr("best_iteration"), model.attr("best_score")


def _save(model: Any, folder: Path) -> None:
    # All the trees were scored, and scikit-learn's predict would leave out those after best_iteration.
    iteration, score = _best(model)
    model.set_attr(best_iteration=None, best_score=None)
    model.save_model(folder / _FILE)
    model.set_attr(best_iteration=iteration, best_score=score)


def _shape(config: str) -> dict[str, str]:
    """What trees that exist can't be given another value of."""
    learner = json.loads(config)["learner"]
    booster = learner["gradient_booster"]
    return {
        "objective": learner["objective"]["name"],
        "booster": booster["name"],
        "num_parallel_tree": booster.get("gbtree", booster).get("gbtree_model_param", {}).get("num_parallel_tree"),
    }


def _rate(model: Any) -> object:
    booster = json.loads(model.save_config())["learner"]["gradient_booster"]
    return booster.get("gbtree", booster).get("tree_train_param", {}).get("eta")
