"""Turns what programs report into JSON values, without importing the libraries that made it."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping
from typing import Any


def collect(metrics: Mapping[str, object]) -> dict[str, object]:
    """Flattens nested mappings: `{"eval": {"loss": 1}}` is the metric `eval/loss`."""
    if not isinstance(metrics, (dict, Mapping)):
        raise TypeError(f'metrics are names and values, as in {{"loss": 0.5}}, not a {type(metrics).__name__}')
    flat: dict[str, object] = {}
    _flatten(metrics, "", flat)
    return flat


def _flatten(metrics: Mapping[Any, object], prefix: str, flat: dict[str, object]) -> None:
    for key, value in metrics.items():
        name = prefix + (key if isinstance(key, str) else str(key))
        if not isinstance(value, (float, int)) and isinstance(value, Mapping):
            _flatten(value, name + "/", flat)
        elif name in flat:
            raise ValueError(f"the metric {name!r} is given twice")
        else:
            flat[name] = _plain(name, value)


def _plain(name: str, value: Any) -> object:
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else _spelled(value)
    if value is None or isinstance(value, (int, str)):
        return value
    if isinstance(value, (list, tuple)):
        return [_plain(name, item) for item in value]
    if isinstance(value, Mapping):
        return collect(value)
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    shape = tuple(getattr(value, "shape", ()))
    if any(size != 1 for size in shape):
        raise TypeError(f"the metric {name!r} has the shape {shape}: reduce it to one number, or pass its .tolist()")
    scalar = value.item() if hasattr(value, "item") else value
    if isinstance(scalar, (float, int, str)):
        return _plain(name, scalar)
    # Decimal, Fraction, numpy's longdouble. Older Pythons give complex a __float__ that only raises.
    if hasattr(scalar, "__float__") and not isinstance(scalar, complex):
        return _plain(name, float(scalar))
    kind = type(value).__name__
    raise TypeError(f"the metric {name!r} is of the type {kind}, which is neither a real number nor text")


def _spelled(number: float) -> str:
    """JSON has no such numbers."""
    return "NaN" if math.isnan(number) else "Infinity" if number > 0 else "-Infinity"
