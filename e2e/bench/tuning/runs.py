"""Many replays of one tuner, and what they add up to."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from replay import Tuner, replay
from tasks import Task

BUDGET = 1000


@dataclass
class Entrant:
    name: str
    make: Callable[[Task, int], Tuner]
    #: Where its replays are kept, if they are.
    folder: Path | None = None

    def losses(self, task: Task, seed: int) -> np.ndarray:
        kept = self.folder and self.folder / self.name / f"{task.name}-{seed}.npy"
        if kept and kept.exists():
            return np.load(kept)
        losses = replay(self.make(task, seed), task, BUDGET)
        if kept:
            kept.parent.mkdir(parents=True, exist_ok=True)
            np.save(kept, losses)
        return losses

    def regrets(self, tasks: list[Task], seeds: int) -> np.ndarray:
        """By seed and epoch, each a mean over the tasks."""
        return np.mean([[task.regret(self.losses(task, seed)) for seed in range(seeds)] for task in tasks], axis=0)


def epochs_to(level: float, regrets: np.ndarray) -> float:
    """When the mean regret is first as low."""
    reached = np.flatnonzero(regrets.mean(axis=0) <= level)
    return float(reached[0]) if reached.size else np.inf


def spread_of_epochs_to(level: np.ndarray, regrets: np.ndarray) -> tuple[float, float]:
    """The middle 90% of `epochs_to`, with the seeds of both sides drawn again."""
    draw = np.random.default_rng(0).choice
    epochs = [epochs_to(draw(level, len(level)).mean(), draw(regrets, len(regrets))) for _ in range(400)]
    low, high = np.quantile(epochs, [0.05, 0.95], method="nearest")
    return low, high
