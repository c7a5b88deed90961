"""Plays one search on a table, with workers that each train an epoch in the same time."""

import heapq
from collections.abc import Callable
from typing import Protocol

import numpy as np
from tasks import Task

WORKERS = 4
RESUME_COST = 0.1

#: Takes a suggestion, and gives the configuration that is trained for it.
Snap = Callable[[list[float]], list[float]]


class Tuner(Protocol):
    def next(self, trial: int, snap: Snap) -> int | None:
        """Finds work for a free worker: an earlier trial to resume, a new one with this number, or none."""

    def report(self, trial: int, epoch: int, loss: float) -> bool:
        """Whether the trial goes on at once."""


def replay(tuner: Tuner, task: Task, budget: int) -> np.ndarray:
    """The least loss so far, after each epoch's worth of cost."""
    untried = np.zeros(len(task.configurations))
    rows: list[int] = []
    epochs: dict[int, int] = {}

    def snap(suggestion: list[float]) -> list[float]:
        rows.append(int((((task.configurations - suggestion) ** 2).sum(axis=1) + untried).argmin()))
        untried[rows[-1]] = np.inf
        return task.configurations[rows[-1]].tolist()

    least, spent, now = np.full(budget + 1, np.inf), 0.0, 0.0
    # When each running epoch ends, the order in which they began, their trials and their costs.
    running: list[tuple[float, float, int, float]] = []
    while spent < budget:
        while len(running) < WORKERS and len(rows) < len(untried):
            if (trial := tuner.next(len(rows), snap)) is None:
                break
            cost = 1 + RESUME_COST * (trial in epochs)
            heapq.heappush(running, (now + cost, spent, trial, cost))
        if not running:
            break
        now, _, trial, cost = heapq.heappop(running)
        spent += cost
        epoch = epochs[trial] = epochs.get(trial, 0) + 1
        loss = float(task.losses[rows[trial], epoch - 1])
        if spent <= budget:
            at = int(np.ceil(spent))
            least[at] = np.fmin(least[at], loss)
        if tuner.report(trial, epoch, loss) and epoch < task.losses.shape[1]:
            heapq.heappush(running, (now + 1, spent, trial, 1))
    return np.minimum.accumulate(least)
