"""Parameters, whose dotted names arrive nested."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

ABSENT: Any = object()


def find(params: Mapping[str, Any], name: str) -> Any:
    if name in params:
        return params[name]
    value: Any = params
    for part in name.split("."):
        value = value.get(part, ABSENT) if isinstance(value, dict) else ABSENT
    return value


def like(value: Any, default: object) -> Any:
    """JSON doesn't tell 32 from 32.0 reliably, so a number takes its default's type where that loses nothing."""
    if type(default) is float and type(value) is int and float(value) == value:
        return float(value)
    if type(default) is int and type(value) is float and value.is_integer():
        return int(value)
    if isinstance(default, (list, tuple)) and isinstance(value, list) and len(set(map(type, default))) == 1:
        return [like(item, default[0]) for item in value]
    return value


def fill(params: dict[str, Any], defaults: Mapping[str, Any]) -> None:
    """Adds the defaults that `params` lacks, at any depth."""
    for name, default in defaults.items():
        if isinstance(name, str) and name not in params and "." in name.strip("."):
            name, _, rest = name.partition(".")
            default = {rest: default}
        if isinstance(default, Mapping) and isinstance(params.setdefault(name, {}), dict):
            fill(params[name], default)
        elif name in params:
            params[name] = like(params[name], default)
        else:
            params[name] = _copy(default)


def _copy(default: Any) -> Any:
    """A trial that changes its parameters mustn't change the next one's."""
    if type(default) is list:
        return [_copy(item) for item in default]
    if type(default) is dict:
        return {name: _copy(item) for name, item in default.items()}
    return default
