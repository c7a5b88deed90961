"""What the frameworks' callbacks share: reports that end in a flag, so that the framework can stop in its own way."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from pathlib import Path

from ._errors import Error, Leave
from ._process import current


class Reporter:
    """Every rank makes the same calls. `count` is a collective: it says on how many ranks its argument is true."""

    def __init__(self) -> None:
        self.trial = current()
        self.left = False

    def begin(self, world_size: int, way_out: str) -> None:
        trial = self.trial
        if not trial.is_managed:
            return
        if world_size != trial.world_size:
            raise Error(f"the trial has {trial.world_size} rank(s), but training runs on {world_size}: {way_out}")
        if trial.iteration != trial._first_iteration or trial._told_to_leave:
            raise Error(
                "the trial has reported already, and a checkpoint can't say which of two trainings it belongs to: "
                "give the callback to only one, or call trial.report yourself"
            )

    def restore(self, name: str) -> Path | None:
        """The file or folder of that name in the checkpoint to go on from, if there is a checkpoint."""
        folder = self.trial.restore_dir
        if folder and not (folder / name).exists():
            if self.trial.restore_is_initial:
                raise Error(f"the initialCheckpoint has no {name}, which is the file that this callback starts from")
            raise Error(
                f"the checkpoint in {folder} has no {name}, so this callback didn't write it: "
                "run the code that did, or start a new Experiment"
            )
        return folder / name if folder else None

    def interrupted(self, count: Callable[[bool], int] = int) -> bool:
        return self.trial.is_managed and not self.left and count(self.trial.interrupted) > 0

    def report(
        self,
        metrics: Mapping[str, object],
        save: Callable[[Path], object],
        last: bool,
        count: Callable[[bool], int] = int,
    ) -> None:
        self._together(lambda offer: self.trial.report(metrics, offer, last=last), save, count)

    def save_and_leave(self, save: Callable[[Path], object], count: Callable[[bool], int] = int) -> None:
        self._together(self.trial.save_and_leave, save, count)

    def _together(
        self,
        call: Callable[[Callable[[Path], object]], object],
        save: Callable[[Path], object],
        count: Callable[[bool], int],
    ) -> None:
        asked = False

        def check() -> None:
            # A framework's save holds collectives, and would wait for ever for a rank that wasn't asked.
            if self.trial.is_managed and count(asked) not in (0, self.trial.world_size):
                raise Error("only some ranks were asked to save, and all must: remove `metrics.ranks: First`")

        def offer(folder: Path) -> None:
            nonlocal asked
            asked = True
            check()
            save(folder)

        try:
            call(offer)
        except Leave:
            self.left = True
        if not asked:
            check()
        self.left = count(self.left) > 0
