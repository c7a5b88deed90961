"""The table, and the three files of the output folder."""

import json
from dataclasses import asdict, dataclass
from enum import Enum
from pathlib import Path

from .checks import CHECKS
from .machine import Machine

NOT_RUN = "not run"


class Outcome(Enum):
    OK = "ok"
    FAILED = "FAILED"
    SKIPPED = NOT_RUN


@dataclass
class Result:
    name: str
    outcome: Outcome
    reason: str | None
    figures: list[str]
    seconds: float
    log: str


class Report:
    """The files are written after each check, so a run that is cut short leaves what it had."""

    def __init__(self, machine: Machine, output: Path) -> None:
        self.machine, self.output = machine, output
        self.results: list[Result] = []
        self.seconds = 0.0
        output.mkdir(parents=True, exist_ok=True)
        self.write()

    def add(self, result: Result, seconds: float) -> None:
        self.results.append(result)
        self.seconds = seconds
        self.write()

    def failed(self) -> bool:
        return self.machine.gpu_is_unusable or any(result.outcome is Outcome.FAILED for result in self.results)

    def verdicts(self, result: Result) -> dict[str, str]:
        if not self.machine.gpus:
            return {"gpu": NOT_RUN, "cpu": result.outcome.value}
        if result.outcome is Outcome.OK:
            return {"gpu": "measured" if CHECKS[result.name].only_measures else "passed"}
        return {"gpu": result.outcome.value}

    def heading(self) -> str:
        machine, build = self.machine, self.machine.build
        return (
            f"Cultivar {build['commit']} ({build['profile']} build), PyTorch {machine.torch}, "
            f"Python {machine.python}, glibc {machine.glibc}\n"
            f"GPU: {', '.join(machine.gpus) or f'none, because {machine.why_no_gpu}'}"
        )

    def table(self) -> str:
        rows = [["Check", "GPU", *([] if self.machine.gpus else ["CPU"]), "Time", "Found"]]
        for result in self.results:
            first, *more = [*filter(None, [result.reason]), *result.figures] or [""]
            rows.append([result.name, *self.verdicts(result).values(), f"{result.seconds:.0f} s", first])
            rows += [[""] * (len(rows[0]) - 1) + [line] for line in more]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        return "\n".join([*lines, "", self.summary()])

    def summary(self) -> str:
        failures = sum(result.outcome is Outcome.FAILED for result in self.results)
        counts = f"{failures} of {len(self.results)} failed, in {self.seconds:.0f} s."
        if self.machine.gpus:
            skipped = sum(result.outcome is Outcome.SKIPPED for result in self.results)
            return f"{counts} {skipped} could not run." if skipped else counts
        fault = "FAILED: nothing" if self.machine.gpu_is_unusable else "Nothing"
        return f"{fault} ran on a GPU, because {self.machine.why_no_gpu.rstrip('.')}.\nOn the CPU, {counts}"

    def write(self) -> None:
        checks = [
            {"name": it.name, **self.verdicts(it), "reason": it.reason, "figures": it.figures, "seconds": it.seconds}
            for it in self.results
        ]
        whole = {"machine": asdict(self.machine), "failed": self.failed(), "seconds": self.seconds, "checks": checks}
        for name, text in [
            ("results.json", json.dumps(whole, indent=2) + "\n"),
            ("table.txt", f"{self.heading()}\n\n{self.table()}\n"),
            ("checks.log", "".join(result.log for result in self.results)),
        ]:
            (self.output / name).write_text(text, encoding="utf-8")
