"""The trial that this process is on, and the loop that serves many."""

from __future__ import annotations

import gc
import os
import sys
from collections.abc import Callable, Mapping
from types import CoroutineType, GeneratorType
from typing import Any

from . import _output, _params
from ._errors import Leave
from ._trial import Trial

_current: Trial | None = None


def current(*, defaults: Mapping[str, Any] | None = None) -> Trial:
    """The trial that this process is on, for a flat script or a callback. Every call gives the same object.

    `defaults` stand in for parameters that the trial lacks, as all are outside a cluster.
    """
    global _current
    if _current is None:
        _current = Trial()
    _params.fill(_current.params, defaults or {})
    return _current


def run(train: Callable[[Trial], object], *, defaults: Mapping[str, Any] | None = None) -> None:
    """Calls `train` with the current trial, and returns when it does or when it raises `Leave`.

    With `workers.reuse: Process`, `train` is called again for each further trial or clone, with `os.environ` and the
    working directory changed to that one's. Any other exception passes through, and should end the process.
    """
    global _current
    if os.environ.get("CULTIVAR_REUSE") != "1" or not current().is_managed:
        _train(train, current(defaults=defaults))
        return
    pid = os.getpid()
    # Keeps the collection between trials from walking through every imported module.
    gc.freeze()
    try:
        while True:
            trial = current(defaults=defaults)
            _train(train, trial)
            # A child that `train` forked doesn't speak for the trial.
            if os.getpid() != pid:
                return
            _end_tracked_runs()
            # A model that is caught in a cycle would keep its GPU memory, and a file its unwritten end.
            gc.collect()
            _output.flush()
            _output.flush_native()
            if not trial._wait_for_next():
                return
            _current = None
    finally:
        gc.unfreeze()


def _end_tracked_runs() -> None:
    """A run that the program has left open would get the next trial's metrics."""
    if "CULTIVAR_TRACKING" not in os.environ:
        return
    mlflow, wandb = sys.modules.get("mlflow"), sys.modules.get("wandb")
    while mlflow and mlflow.active_run():
        mlflow.end_run()
    if wandb:
        wandb.finish()
        # It has read the variables once.
        wandb.teardown()


def _train(train: Callable[[Trial], object], trial: Trial) -> None:
    try:
        result = train(trial)
    except Leave:
        return
    if isinstance(result, (GeneratorType, CoroutineType)):
        raise TypeError("train gave a generator or a coroutine, so its body never ran: make it a plain function")
