"""The soak's model: a hash of all that it has been through, so that a row or a checkpoint proves its own ancestry."""

import hashlib
import json
import secrets
import time
from pathlib import Path
from typing import NamedTuple

import journal

STEP_SECONDS = 0.25
FIRST_STATE = "start"


def following(state: str, step: int, rate: float, life: str) -> str:
    """`life` differs with each start of the program, so a row from before a rollback doesn't fit the rows after it."""
    return hashlib.sha256(f"{state} {step} {float(rate)} {life}".encode()).hexdigest()[:16]


def birth_of(process: Path) -> str:
    """When the process of this folder in /proc started, which tells agents apart inside their pods and outside."""
    return (process / "stat").read_text().rpartition(")")[2].split()[19]


class Life(NamedTuple):
    """One start of one rank's program. It stands in the journal in place of a trial's name."""

    trial: str
    rank: str
    agent: str
    name: str

    def __str__(self) -> str:
        return "/".join(self)


class Chain:
    step: int
    state: str

    def __init__(self, journal_file: str, trial: str, rank: int, iteration: int, checkpoint: Path | None) -> None:
        self.journal_file, self.file = journal_file, f"state-{rank}"
        self.life = Life(trial, str(rank), birth_of(Path("/proc/1")), secrets.token_hex(4))
        self.step, self.state = json.loads((checkpoint / self.file).read_text()) if checkpoint else (0, FIRST_STATE)
        self.note("began")
        if self.step != iteration:
            self.note("misled")

    def note(self, event: str) -> None:
        journal.note(self.journal_file, str(self.life), event, self.step)

    def train(self, rate: float) -> dict[str, object]:
        """The score is as good as random, so the best checkpoints and the clones fall anywhere."""
        time.sleep(STEP_SECONDS)
        before, self.step = self.state, self.step + 1
        self.state = following(before, self.step, rate, self.life.name)
        lineage = {"before": before, "after": self.state, "life": self.life.name}
        return {"score": int(self.state[:8], 16), "step": self.step, **lineage}

    def save(self, folder: Path) -> None:
        (folder / self.file).write_text(json.dumps([self.step, self.state]))
        self.note("saved")
