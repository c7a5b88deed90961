"""The variables through which the agent describes a trial."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ._errors import Error


def path(name: str) -> Path | None:
    text = os.environ.get(name)
    return Path(text) if text else None


def count(name: str, default: int) -> int:
    text = os.environ.get(name, "").strip()
    if text and not text.isdecimal():
        raise Error(f"{name} is not valid: `{text}` is not a whole number")
    return int(text) if text else default


def rank() -> int:
    """Some libraries take -1 to mean that training isn't distributed."""
    return 0 if os.environ.get("RANK", "").strip() == "-1" else count("RANK", 0)


def table(name: str) -> dict[str, Any]:
    text = os.environ.get(name)
    try:
        # The bytes are UTF-8, whatever the locale says.
        value = json.loads(os.fsencode(text)) if text else {}
    except ValueError as error:
        raise Error(f"{name} is not valid: {error}, in `{text}`") from None
    if not isinstance(value, dict):
        raise Error(f"{name} is not valid: `{text}` is not a JSON object")
    return value


def change(variables: Mapping[str, str | None]) -> None:
    for name, value in variables.items():
        if value is None:
            os.environ.pop(native(name), None)
        else:
            os.environ[native(name)] = native(value)


def native(text: str) -> str:
    """The agent's text as Python would have read it from the system."""
    return text if text.isascii() else os.fsdecode(text.encode())


def adopt_own_rank() -> None:
    """Under an external launcher, all of a pod's ranks inherit one environment, with a table of what is each one's own."""
    ranks = table("CULTIVAR_RANKS")
    if not ranks:
        return
    own = str(rank()) if os.environ.get("RANK") else next(iter(ranks)) if len(ranks) == 1 else "not set"
    if own not in ranks:
        raise Error(
            f"RANK is {own}, but this pod's ranks are {sorted(map(int, ranks))}; the launcher must start "
            "workers.processesPerPod processes and give each its RANK"
        )
    change(ranks[own])
