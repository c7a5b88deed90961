"""What a check is given, and how it gives its verdict."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .machine import Machine

Params = dict[str, Any]


class Failure(Exception):
    """What was checked doesn't hold."""


class CannotRun(Exception):
    """This machine lacks something that only this check needs."""


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise Failure(otherwise)


@dataclass
class Context:
    name: str
    machine: Machine
    work: str

    @property
    def folder(self) -> Path:
        """This check's own. Every *.log under it goes into the output."""
        return Path(self.work, self.name)

    @property
    def data(self) -> Path:
        return Path(self.work, "data")

    @property
    def programs(self) -> Path:
        return Path(self.work, "programs")

    @property
    def on_gpu(self) -> bool:
        return bool(self.machine.gpus)

    @property
    def device(self) -> str:
        return "cuda" if self.on_gpu else "cpu"

    @property
    def precision(self) -> str:
        """The trainer's default here."""
        return "bfloat16" if self.machine.has_bfloat16 else "float32"

    def variables(self) -> dict[str, str]:
        return self.machine.variables(self.programs)

    def params(self, own: Params) -> Params:
        """The device is always named, so that the trainer can't fall back to the CPU."""
        return {"device": self.device, "precision": self.precision, "data_dir": str(self.data)} | own

    def require_device(self, stderr: str, params: Params) -> None:
        if self.on_gpu:
            said = f" in {params['precision'].capitalize()}"
            lines = [line for line in stderr.splitlines() if line.startswith("training on GPU ")]
            require(any(said in line for line in lines), f"the trainer did not say that it trains on a GPU{said}")

    def note(self, figure: str) -> None:
        """Adds a line to the table. It is written at once, so it is there even if the check then hangs."""
        with open(self.folder / "notes", "a") as notes:
            print(figure, file=notes)
