"""What a store must hold once the soak's Experiment has succeeded. Each check yields what it finds wrong."""

import csv
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from chain import FIRST_STATE, Life, following
from cluster import Object
from journal import Entry

# What an Experiment's folder may hold beside the checkpoints.
LAYOUT = re.compile(
    r"(experiment|warnings)\.json|[^/]+/("
    r"(trial|params|result)\.json|progress\.csv|events\.out\.tfevents\.[^/]+"
    r"|clones/\d+-\d+\.json|worker_\d+/std(out|err)\.log|history/[^./][^/]*\.jsonl)"
)


@cache
def crc_of_byte(crc: int) -> int:
    for _ in range(8):
        crc = crc >> 1 ^ (0x9A6C9329AC4BC9B5 if crc & 1 else 0)
    return crc


def checksum(content: bytes) -> str:
    crc = ones = (1 << 64) - 1
    for byte in content:
        crc = crc >> 8 ^ crc_of_byte((crc ^ byte) & 0xFF)
    return f"crc64nvme:{crc ^ ones:016x}"


def document(file: Path) -> Object:
    return json.loads(file.read_text())


@dataclass(frozen=True)
class Audit:
    folder: Path
    spec: Object
    status: Object
    trials: list[Object]
    entries: list[Entry]

    def problems(self) -> Iterator[str]:
        if len(self.trials) != self.spec["search"]["samples"]:
            yield f"there are {len(self.trials)} Trials for {self.spec['search']['samples']} samples"
        for trial in self.trials:
            name = trial["metadata"]["name"]
            for check in [self.order, self.ancestry, self.manifests, self.retention, self.names]:
                try:
                    yield from (f"{name}: {problem}" for problem in check(name))
                except (OSError, ValueError, LookupError) as error:
                    yield f"{name}: its {check.__name__} can't be checked: {error!r}"
        best = self.status["best"]
        if {**self.status_of(best["trial"])["best"], "trial": best["trial"]} != best:
            yield f"the Experiment's best is not that of {best['trial']}: {best}"
        for entry in self.entries:
            if entry.event == "misled":
                yield f"{entry.trial} was told another iteration than its checkpoint's, which is {entry.step}"
        yield from self.debris()

    def status_of(self, trial: str) -> Object:
        return next(it["status"] for it in self.trials if it["metadata"]["name"] == trial)

    def rows(self, trial: str) -> list[Object]:
        return [json.loads(line) for line in (self.folder / trial / "result.json").read_text().splitlines()]

    def row(self, trial: str, iteration: int) -> Object:
        return {row["training_iteration"]: row for row in self.rows(trial)}[iteration]

    def committed(self, trial: str) -> dict[Path, Object]:
        return {
            file.parent: document(file) for file in sorted(self.folder.glob(f"{trial}/checkpoints/*/manifest.json"))
        }

    def order(self, trial: str) -> Iterator[str]:
        """Each iteration once and in order, and the same in both files."""
        expected, rows = list(range(1, self.spec["stop"]["iterations"] + 1)), self.rows(trial)
        table = list(csv.DictReader((self.folder / trial / "progress.csv").read_text().splitlines()))
        for name, file in [("result.json", rows), ("progress.csv", table)]:
            for column in ["training_iteration", "step"]:
                if (found := [int(row[column]) for row in file]) != expected:
                    yield f"{name} has {column} {found}"
        if [row["after"] for row in rows] != [row["after"] for row in table]:
            yield "result.json and progress.csv have the rows of different runs"

    def ancestry(self, trial: str) -> Iterator[str]:
        """Each row goes on from the one before it, or after a clone from the donor's, with the recorded parameters."""
        records = map(document, sorted(self.folder.glob(f"{trial}/clones/*.json")))
        clones = {record["donorIteration"]: record for record in records if not record.get("abandoned")}
        rows = self.rows(trial)
        state, parameters = FIRST_STATE, rows[0]["config"]
        for row in rows:
            step = row["training_iteration"]
            if clone := clones.get(step - 1):
                state, parameters = self.row(clone["donor"]["trial"], step - 1)["after"], clone["parameters"]
            if row["before"] != state:
                yield f"iteration {step} went on from the state {row['before']}, and its ancestry gives {state}"
            if row["config"] != parameters:
                yield f"iteration {step} has the parameters {row['config']}, and its ancestry gives {parameters}"
            if row["after"] != following(row["before"], step, row["config"]["rate"], row["life"]):
                yield f"iteration {step} was not trained with the parameters in its row"
            state = row["after"]
        if document(self.folder / trial / "params.json") != parameters:
            yield f"params.json doesn't have the last row's parameters, {parameters}"

    def manifests(self, trial: str) -> Iterator[str]:
        """Each checkpoint is whole, and holds the state of its iteration's row."""
        ranks = range(self.spec["workers"]["replicas"])
        for folder, manifest in self.committed(trial).items():
            if sorted(file["rank"] for file in manifest["files"]) != list(ranks):
                yield f"checkpoint {folder.name} doesn't list one file for each rank"
            row = self.row(trial, manifest["iteration"])
            for file in manifest["files"]:
                content = (folder / f"rank_{file['rank']}" / file["path"]).read_bytes()
                if (len(content), checksum(content)) != (file["size"], file["checksum"]):
                    yield f"{file['path']} of checkpoint {folder.name} doesn't match its manifest"
                step, state = json.loads(content)
                if step != row["step"] or (file["rank"] == 0 and state != row["after"]):
                    yield f"{file['path']} of checkpoint {folder.name} is not the state of iteration {row['step']}"
            if (manifest["metrics"]["score"], manifest["params"]) != (row["score"], row["config"]):
                yield f"checkpoint {folder.name} doesn't have the score and parameters of iteration {row['step']}"

    def retention(self, trial: str) -> Iterator[str]:
        """Just the best and the latest of all that it saved.

        Commits go in order, so a save was committed if its row has outlasted its run.
        """
        saves = {(Life(*it.trial.split("/")).name, it.step) for it in self.entries if it.event == "saved"}
        policy, saved = (
            self.spec["checkpoints"],
            [row for row in self.rows(trial) if (row["life"], row["step"]) in saves],
        )
        best = sorted(saved, key=lambda row: row["score"])[-policy["keepBest"] :]
        expected = sorted({row["step"] for row in best + saved[-policy["keepLatest"] :]})
        if (kept := [manifest["iteration"] for manifest in self.committed(trial).values()]) != expected:
            yield f"it has the checkpoints of iterations {kept}, and the policy keeps {expected}"

    def names(self, trial: str) -> Iterator[str]:
        """Status names only checkpoints that exist, and its score is the one that was saved."""
        status = self.status_of(trial)
        committed = {
            f"{self.status['folder']}/{folder.relative_to(self.folder)}": manifest
            for folder, manifest in self.committed(trial).items()
        }
        if status["phase"] != "Succeeded":
            yield f"it is {status['phase']}: {status.get('message')}"
        if status["checkpoint"] != max(committed):
            yield f"its status names {status['checkpoint']}, and the latest checkpoint is {max(committed)}"
        best = status["best"]
        if (manifest := committed.get(best["checkpoint"])) is None:
            yield f"its status names {best['checkpoint']}, which is gone"
        elif (best["iteration"], best["value"]) != (manifest["iteration"], manifest["metrics"]["score"]):
            yield f"its score is not that of its checkpoint: {best}"
        elif best["value"] < max(manifest["metrics"]["score"] for manifest in committed.values()):
            yield f"it has a better checkpoint than its best: {best}"

    def debris(self) -> Iterator[str]:
        listed = set()
        for trial in self.trials:
            for folder, manifest in self.committed(trial["metadata"]["name"]).items():
                listed |= {folder / f"rank_{file['rank']}" / file["path"] for file in manifest["files"]}
                listed.add(folder / "manifest.json")
        for file in sorted(self.folder.rglob("*")):
            path = str(file.relative_to(self.folder))
            if file.is_file() and file not in listed and not LAYOUT.fullmatch(path):
                yield f"debris: {path}"
