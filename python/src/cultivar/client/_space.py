"""A search space as Python writes it, and as an Experiment's `parameters`."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_.-]*")


class Parameter:
    """`when` is a condition on other parameters, in CEL. With `mutable=False`, PBT leaves the value alone.

    `prior` is where you expect the best value of one that is drawn, and `confidence` is "Low", "Medium" or "High".
    """

    when: str | None
    mutable: bool
    prior: Any = None
    confidence: str | None = None

    def _kind(self) -> dict[str, Any]:
        raise NotImplementedError

    def _fields(self) -> dict[str, Any]:
        prior = given(value=self.prior, confidence=self.confidence) or None
        return {**self._kind(), **given(when=self.when, mutable=None if self.mutable else False, prior=prior)}


@dataclass(frozen=True)
class Float(Parameter):
    """From `min` to `max`, both included."""

    min: float
    max: float
    log: bool = False
    step: float | None = None
    when: str | None = None
    mutable: bool = True
    prior: Any = None
    confidence: str | None = None

    def _kind(self) -> dict[str, Any]:
        return {"float": given(min=self.min, max=self.max, log=self.log or None, step=self.step)}


@dataclass(frozen=True)
class Int(Parameter):
    """From `min` to `max`, both included."""

    min: int
    max: int
    log: bool = False
    step: int | None = None
    when: str | None = None
    mutable: bool = True
    prior: Any = None
    confidence: str | None = None

    def _kind(self) -> dict[str, Any]:
        return {"int": given(min=self.min, max=self.max, log=self.log or None, step=self.step)}


@dataclass(frozen=True)
class Normal(Parameter):
    """Cut off four standard deviations from the mean."""

    mean: float
    std: float
    step: float | None = None
    when: str | None = None
    mutable: bool = True
    prior: Any = None
    confidence: str | None = None

    def _kind(self) -> dict[str, Any]:
        return {"normal": given(mean=self.mean, std=self.std, step=self.step)}


@dataclass(frozen=True)
class Choice(Parameter):
    """One of these JSON values."""

    values: Sequence[Any]
    when: str | None = None
    mutable: bool = True
    prior: Any = None
    confidence: str | None = None

    def _kind(self) -> dict[str, Any]:
        return _listed("choice", self.values)


@dataclass(frozen=True)
class Grid(Parameter):
    """Every one of these JSON values is tried."""

    values: Sequence[Any]
    when: str | None = None
    mutable: bool = True

    def _kind(self) -> dict[str, Any]:
        return _listed("grid", self.values)


@dataclass(frozen=True)
class Expression(Parameter):
    """Computed from other parameters, in CEL, such as `6400 / batch_size`."""

    text: str
    when: str | None = None
    mutable: bool = True

    def _kind(self) -> dict[str, Any]:
        return {"expression": self.text}


def given(**fields: Any) -> dict[str, Any]:
    return {name: plain(value) for name, value in fields.items() if value is not None}


def parameters(space: Mapping[str, Any], prefix: str = "") -> Iterator[dict[str, Any]]:
    """A nested dict gives dotted names, which a trial gets nested again. Any other value is a constant."""
    for key, value in space.items():
        name = f"{prefix}{key}"
        if isinstance(value, Mapping) and value and all(isinstance(it, str) and _NAME.fullmatch(it) for it in value):
            yield from parameters(value, f"{name}.")
            continue
        try:
            if isinstance(value, Parameter):
                fields = value._fields()
            elif value is None:
                fields = {"choice": [None]}
            else:
                fields = _listed("value", [value])
                fields["value"] = fields["value"][0]
        except TypeError as error:
            raise TypeError(f"the parameter {name} {error}") from None
        yield {"name": name, **fields}


def plain(value: Any) -> Any:
    """As JSON holds it. NumPy's numbers and arrays are welcome."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple, range)):
        return [plain(item) for item in value]
    if isinstance(value, float) and value - value != 0:
        raise TypeError(f"has {value}, which JSON can't hold")
    if value is None or isinstance(value, (bool, int, float, str)):
        return value
    raise TypeError(f"has {value!r}, which is no JSON value: give a name, and look the object up in the trial")


def _listed(kind: str, values: Sequence[Any]) -> dict[str, Any]:
    if isinstance(values, (str, Mapping)):
        raise TypeError(f"needs a list of values, not {values!r}")
    values = plain(values)
    numbers = list(_numbers(values))
    # Kubernetes stores 1.0 as 1.
    if not any(isinstance(number, float) and number.is_integer() for number in numbers):
        return {kind: values}
    if any(isinstance(number, int) and number != 0 for number in numbers):
        raise TypeError("has both integers and whole floats, which Kubernetes can't tell apart: use one kind")
    return {kind: values, "type": "Float"}


def _numbers(value: Any) -> Iterator[float]:
    if isinstance(value, (list, dict)):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _numbers(item)
    elif isinstance(value, (int, float)) and not isinstance(value, bool):
        yield value
