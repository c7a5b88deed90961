"""Puts this run's values back into PyTorch optimizers and schedulers, after a checkpoint has brought an older run's.

Nothing here knows which parameter feeds which setting. It compares what the program configured in the two runs.
"""

from __future__ import annotations

import copy
import json
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from torch.optim.lr_scheduler import LRScheduler, ReduceLROnPlateau

from ._errors import Error

_WAY_OUT = "make the parameter `mutable: false`, or restore by hand and call trial.report yourself"
_RATES = ("lr", "initial_lr")
_PLATEAU_SETTINGS = ("factor", "patience", "threshold", "threshold_mode", "cooldown", "min_lrs", "eps")


class Configuration:
    """Take it once the optimizers and schedulers exist, and before anything is loaded into them."""

    def __init__(self, optimizers: Sequence[Any], schedulers: Sequence[Any], params: Mapping[str, Any]) -> None:
        self._optimizers = [_Optimizer(optimizer, schedulers) for optimizer in optimizers]
        if sum(len(optimizer.schedulers) for optimizer in self._optimizers) != len(schedulers):
            raise Error(f"a scheduler belongs to none of the optimizers, so its values can't be put back: {_WAY_OUT}")
        described = {"params": params, "optimizers": [optimizer.described for optimizer in self._optimizers]}
        self.text = json.dumps(_plain(described))
        """To keep with each checkpoint."""

    def put_back(self, saved: str | None) -> None:
        """`saved` is the `text` of the run that wrote the checkpoint, if that is known."""
        if saved == self.text:
            return
        old = json.loads(saved)["optimizers"] if saved else [None] * len(self._optimizers)
        if len(old) != len(self._optimizers):
            raise Error(f"the checkpoint has another number of optimizers: {_WAY_OUT}")
        for optimizer, before in zip(self._optimizers, old):
            optimizer.put_back(before)


class _Optimizer:
    def __init__(self, optimizer: Any, schedulers: Sequence[Any]) -> None:
        self.optimizer = optimizer
        # Frameworks wrap optimizers, but share the groups.
        self.schedulers = [each for each in schedulers if each.optimizer.param_groups is optimizer.param_groups]
        self.groups = [
            {name: copy.deepcopy(value) for name, value in group.items() if name not in ("params", "param_names")}
            for group in optimizer.param_groups
        ]
        self.states = [copy.deepcopy(scheduler.state_dict()) for scheduler in self.schedulers]
        kinds = [type(each).__name__ for each in (getattr(optimizer, "optimizer", optimizer), *self.schedulers)]
        self.described = _plain({"kinds": kinds, "groups": self.groups, "states": self.states})

    def put_back(self, old: Any) -> None:
        new = self.described
        if old and old["kinds"] != new["kinds"]:
            raise Error(f"the checkpoint is of {old['kinds']}, and this run has {new['kinds']}: {_WAY_OUT}")
        if len(self.optimizer.param_groups) != len(self.groups):
            raise Error(
                "training has added a parameter group to the optimizer, and its values can't be worked out for other "
                f"parameters: put every group there from the start, or {_WAY_OUT}"
            )
        if len(self.schedulers) == 1 and _steps(self.schedulers[0]) is not None:
            self._replay(self.schedulers[0])
            return
        before = old["groups"] if old else [{}] * len(self.groups)
        rates_changed = any(was.get("lr") != now.get("lr") for was, now in zip(before, new["groups"]))
        if self.schedulers and (rates_changed or old["states"] != new["states"]):
            if len(self.schedulers) > 1 or not isinstance(self.schedulers[0], ReduceLROnPlateau):
                raise Error(
                    f"the learning rate or its schedule has changed, and can't be put back into {new['kinds'][1:]}: "
                    f"give the optimizer one scheduler of torch.optim.lr_scheduler, such as SequentialLR, or {_WAY_OUT}"
                )
            for name in _PLATEAU_SETTINGS:
                setattr(self.schedulers[0], name, self.states[0][name])
        for group, fresh, was in zip(self.optimizer.param_groups, self.groups, before):
            _update(group, fresh, was)

    def _replay(self, scheduler: Any) -> None:
        """Most schedulers derive each rate from the last, so only stepping anew gives what the new values would have."""
        steps = _steps(scheduler) or 0
        for group, fresh in zip(self.optimizer.param_groups, self.groups):
            group.update(copy.deepcopy(fresh))
        scheduler.load_state_dict(copy.deepcopy(self.states[0]))
        with warnings.catch_warnings():
            # PyTorch warns of a scheduler that steps before its optimizer.
            warnings.simplefilter("ignore")
            for _ in range(steps - (_steps(scheduler) or 0)):
                scheduler.step()


def _update(group: dict[str, Any], fresh: Mapping[str, Any], was: Mapping[str, Any]) -> None:
    for name, value in fresh.items():
        if name in was and was[name] == _plain(value):
            continue
        if name not in was or was[name] == _plain(group.get(name)):
            group[name] = value
        elif name in _RATES and was[name]:
            # Keeps the cuts that a plateau, or the program itself, has made so far.
            group[name] = value * (float(group[name]) / was[name])
        else:
            raise Error(f"the optimizer's {name} has a new value, but training has changed it too: {_WAY_OUT}")


def _steps(scheduler: Any) -> int | None:
    """How far a schedule has come, if that is all that it depends on."""
    if not isinstance(scheduler, LRScheduler) or isinstance(scheduler, ReduceLROnPlateau):
        return None
    if hasattr(scheduler, "last_epoch"):
        return int(scheduler.last_epoch)
    # ChainedScheduler leaves the counting to its parts.
    parts = getattr(scheduler, "_schedulers", None)
    return _steps(parts[0]) if parts else None


def _plain(value: Any) -> Any:
    """As JSON would give it back."""
    if isinstance(value, Mapping):
        return {str(name): _plain(item) for name, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_plain(item) for item in value]
    if value is None or isinstance(value, (int, float, str)):
        return value
    return value.tolist() if hasattr(value, "tolist") else type(value).__name__
