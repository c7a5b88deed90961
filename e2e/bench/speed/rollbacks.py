"""Finds the soak's rollbacks in the programs' own journal, and the Event that told of each."""

import time
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime

from chain import Life
from cluster import Object
from journal import Entry


@dataclass(frozen=True)
class Rollback:
    trial: str
    reached: int
    restored: int
    # When the run that lost its work began, by the journal's clock.
    since: float
    # An agent that dies takes with it the count of its unsaved iterations, and any notice that it had yet to send.
    lost_an_agent: bool

    def __str__(self) -> str:
        return f"{self.trial} went back from iteration {self.reached} to {self.restored}"

    def is_counted_by(self, event: Object) -> bool:
        words = f"at iteration {self.restored}," if self.restored else "started over"
        return event["reason"] == "ProgressLost" and words in event["message"]

    def is_explained_by(self, event: Object) -> bool:
        return self.lost_an_agent and event["reason"] in ("Disrupted", "Retrying")


def find(entries: list[Entry]) -> list[Rollback]:
    """A start that is behind what its predecessor had reported, and been answered for."""
    frozen: set[str] = set()
    reached: dict[Life, int] = {}
    starts: dict[str, list[tuple[Life, Entry, int]]] = defaultdict(list)
    for entry in entries:
        if entry.event == "frozen":
            frozen.add(entry.trial)
        elif (life := Life(*entry.trial.split("/"))).rank == "0":
            reached[life] = entry.step
            # What a given-up agent starts when it wakes is not the trial's run.
            if entry.event == "began" and life.agent not in frozen:
                earlier = starts[life.trial]
                earlier.append((life, entry, reached[earlier[-1][0]] if earlier else 0))
    found = []
    for trial, lives in starts.items():
        for index, (_, began, before) in enumerate(lives):
            if began.step < before:
                agents = {life.agent for life, _, _ in lives[index - 1 : index + 2]}
                found.append(Rollback(trial, before, began.step, lives[index - 1][1].at, len(agents) > 1))
    return found


def tell(rollbacks: list[Rollback], events: list[Object]) -> tuple[list[Rollback], list[Rollback]]:
    """Gives those that no Event counted, and those of them that none explained either. An Event serves for one."""
    epoch = time.time() - time.monotonic()
    # Newest first, or a rollback that has no Event would take the next one's, and the blame would move on.
    unused = sorted(events, key=lambda event: event["eventTime"], reverse=True)
    rollbacks = sorted(rollbacks, key=lambda rollback: rollback.since, reverse=True)

    def take(rollback: Rollback, counted: bool) -> bool:
        for event in unused:
            is_later = datetime.fromisoformat(event["eventTime"]).timestamp() - epoch > rollback.since
            fits = rollback.is_counted_by(event) if counted else rollback.is_explained_by(event)
            if event["involvedObject"]["name"] == rollback.trial and is_later and fits:
                unused.remove(event)
                return True
        return False

    uncounted = [rollback for rollback in rollbacks if not take(rollback, counted=True)]
    return uncounted, [rollback for rollback in uncounted if not take(rollback, counted=False)]
