"""An Experiment's `scheduler`. Each argument is the field of that name, and None leaves it its default."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ._space import given


class Scheduler:
    def _fields(self) -> dict[str, Any]:
        settings = given(**vars(self))
        return {type(self).__name__.lower(): {_camel(name): value for name, value in settings.items()}}


def _camel(name: str) -> str:
    return re.sub("_(.)", lambda match: match[1].upper(), name)


@dataclass(frozen=True)
class Asha(Scheduler):
    """Only the best share of the trials passes each rung. With `promote=True` the others pause, and may go on later."""

    grace_period: int | None = None
    reduction_factor: int | None = None
    brackets: int | None = None
    max_iterations: int | None = None
    promote: bool | None = None


@dataclass(frozen=True)
class Median(Scheduler):
    """Stops a trial that is worse than the median."""

    grace_period: int | None = None
    interval: int | None = None
    min_samples: int | None = None


@dataclass(frozen=True)
class Pbt(Scheduler):
    """The worst trials become mutated clones of the best. A span is iterations, or a time such as "10m"."""

    interval: int | str | None = None
    burn_in: int | str | None = None
    synchronous: bool | None = None
    quantile: float | None = None
    resample_probability: float | None = None
    factors: Sequence[float] | None = None


@dataclass(frozen=True)
class Pb2(Scheduler):
    """As `Pbt`, but a model chooses a clone's parameters."""

    interval: int | str | None = None
    burn_in: int | str | None = None
    synchronous: bool | None = None
    quantile: float | None = None
