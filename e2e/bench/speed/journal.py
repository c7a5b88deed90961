"""Trials on both sides note what they do here, and one function reads the figure from it.

Result files won't do: a clone or a resume rewrites them, and their clocks differ between the two products.
"""

import os
import time
from pathlib import Path
from typing import NamedTuple


class Entry(NamedTuple):
    at: float
    trial: str
    event: str
    step: int


def note(file: str, trial: str, event: str, step: int = 0) -> None:
    """One appending write, so that processes don't mix their lines."""
    line = f"{time.monotonic()} {trial} {event} {step}\n"
    descriptor = os.open(file, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o644)
    os.write(descriptor, line.encode())
    os.close(descriptor)


def read(file: Path) -> list[Entry]:
    """In order of time."""
    lines = map(str.split, file.read_text().splitlines() if file.exists() else [])
    return sorted(Entry(float(at), trial, event, int(step)) for at, trial, event, step in lines)


def has(file: Path, event: str, step: int) -> bool:
    return any((entry.event, entry.step) == (event, step) for entry in read(file))


def begin_together(file: str, trial: str, trials: int) -> None:
    """Keeps the uneven start of pods and actors out of a rate."""
    note(file, trial, "ready")
    while Path(file).read_text().count(" ready ") < trials:
        time.sleep(0.005)


def span(entries: list[Entry]) -> float:
    """From the moment that the last trial was ready."""
    return entries[-1].at - max(entry.at for entry in entries if entry.event == "ready")


def clone_delays(entries: list[Entry], synchronous: bool) -> list[float]:
    """From the start of each deciding report to the clone's first step.

    That report is the member's own, or in a synchronous round the one that completes the round.
    """
    latest_of: dict[str, Entry] = {}
    latest_at_step: dict[int, Entry] = {}
    delays = []
    for entry in entries:
        if entry.event == "report":
            latest_of[entry.trial] = latest_at_step[entry.step] = entry
        elif entry.event == "cloned":
            own = latest_of[entry.trial]
            delays.append(entry.at - (latest_at_step[own.step] if synchronous else own).at)
    return delays


def training_share(entries: list[Entry], steps: int) -> float:
    """Of the time from the moment that the last trial was ready until each began the step after so many."""
    start = max(entry.at for entry in entries if entry.event == "ready")
    began = {(entry.trial, entry.step): entry.at for entry in entries if entry.event == "step"}
    trained = sum(it.at - began[it.trial, it.step] for it in entries if it.event == "report" and it.step <= steps)
    return trained / sum(at - start for (_, step), at in began.items() if step == steps + 1)
