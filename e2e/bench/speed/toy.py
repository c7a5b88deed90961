"""The PBT paper's quadratic, as the model that both sides clone."""

import json
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import journal

POPULATION, INTERVAL, STEP_SECONDS = 4, 4, 0.1


class Toy:
    step: int
    weights: list[float]

    def __init__(self, journal_file: str, trial: str, checkpoint: Path | None) -> None:
        self.journal_file, self.trial = journal_file, trial
        saved: Any = json.loads((checkpoint / "state").read_text()) if checkpoint else [trial, 0, [0.9, 0.9]]
        saved_by, self.step, self.weights = saved
        if saved_by != trial:
            journal.note(journal_file, trial, "cloned", self.step)

    def train(self, params: Mapping[str, float]) -> dict[str, float]:
        """Gives the metrics, which the caller reports at once."""
        time.sleep(STEP_SECONDS)
        self.step += 1
        self.weights = [weight * (1 - 0.1 * params[f"h{axis}"]) for axis, weight in enumerate(self.weights)]
        journal.note(self.journal_file, self.trial, "report", self.step)
        return {"score": 1.2 - sum(weight**2 for weight in self.weights)}

    def save(self, folder: Path) -> None:
        (folder / "state").write_text(json.dumps([self.trial, self.step, self.weights]))
