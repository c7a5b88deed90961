"""Tables of learning curves: a file for each task, and a folder for each family of tasks."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

MOST_EPOCHS = 50


@dataclass
class Task:
    name: str
    #: A row for each configuration. Each parameter is given by its rank, from 0 to 1, which is the scale it was drawn on.
    configurations: np.ndarray
    #: A column for each epoch. NaN where the run diverged.
    losses: np.ndarray

    @property
    def names(self) -> list[str]:
        return [f"x{axis}" for axis in range(self.configurations.shape[1])]

    @property
    def best_losses(self) -> np.ndarray:
        return np.where(np.isfinite(self.losses), self.losses, np.inf).min(axis=1)

    def regret(self, losses: np.ndarray) -> np.ndarray:
        """0 at the table's best, and 1 at its median or worse."""
        least, median = self.best_losses.min(), np.median(self.best_losses)
        return np.minimum((losses - least) / (median - least), 1)


def read_task(path: Path) -> Task:
    table = pd.read_csv(path)
    # `val_0` is from before training.
    epochs = [name for epoch in range(1, MOST_EPOCHS + 1) if (name := f"val_{epoch}") in table]
    parameters = [name for name in table if not re.fullmatch(r"id|(val|test|train|time)_\d+", name)]
    if len(epochs) < 4 or not parameters:
        raise SystemExit(f"{path} needs a column for each parameter, and val_1 to val_4 at least")
    ranks = (table[parameters].rank() - 0.5) / len(table)
    return Task(path.name.split(".")[0], ranks.fillna(0.5).to_numpy(), table[epochs].to_numpy(float))


def read_families(folder: Path) -> dict[str, list[Task]]:
    families: dict[str, list[Task]] = {}
    for path in sorted([*folder.rglob("*.csv.gz"), *folder.rglob("*.csv")]):
        families.setdefault(path.parent.name, []).append(read_task(path))
    if not families:
        raise SystemExit(f"{folder} has no .csv or .csv.gz file")
    return families


def halves(tasks: list[Task]) -> tuple[list[Task], list[Task]]:
    """The tasks that settings are chosen on, and those that are reported."""
    return tasks[::2], tasks[1::2] or tasks
