"""A search that has been started: waiting for it, steering it and reading it."""

from __future__ import annotations

import json
import os
import sys
import time
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import _plugin
from ._errors import ClientError, ExperimentFailed
from ._places import AT_REST, Cluster, Machine, Object, Place
from ._progress import Progress

if TYPE_CHECKING:
    import pandas


@dataclass(frozen=True)
class Best:
    """The best result so far."""

    trial: str
    value: float
    iteration: int
    parameters: dict[str, Any]
    """Nested, as a trial gets them."""
    checkpoint: str | None
    """Its folder in the store."""
    _experiment: Experiment = field(repr=False, compare=False)
    others: dict[str, float] = field(default_factory=dict)
    """The further objectives' values."""
    reused_from: str | None = None
    """The earlier search's trial that really reached it, under `search.from` with `reuse`."""

    def download(self, folder: str | os.PathLike[str]) -> Path:
        """Fetches this result's checkpoint into a folder that is new or empty."""
        if self.reused_from:
            raise ClientError(f"this result is reused from {self.reused_from}, whose search has its checkpoint")
        if not self.checkpoint:
            raise ClientError(f"the best result, of {self.trial}, has no checkpoint: pass `save` to trial.report")
        checkpoint = self.checkpoint.rpartition("/")[2]
        self._experiment._read("checkpoints", f"ctrial/{self.trial}", f"--id={checkpoint}", f"--download={folder}")
        return Path(folder)


class Experiment:
    """Get one from `cultivar.tune` or `cultivar.get`. Every attribute is read afresh."""

    __module__ = "cultivar"

    def __init__(self, name: str, place: Place) -> None:
        self.name, self._place = name, place

    def __repr__(self) -> str:
        return f"cultivar.get({self.name!r}{self._place.way_back})"

    @property
    def status(self) -> dict[str, Any]:
        """The Experiment's `status`: `phase`, `message`, `trials`, `warnings` and more."""
        experiment = self._place.experiment(self.name)
        if not experiment:
            raise ClientError(f"{self.name} has been deleted")
        status: dict[str, Any] = experiment.get("status") or {}
        # It still tells of the end that an edit has undone.
        if (
            status.get("phase") in AT_REST
            and status.get("observedGeneration", 0) < experiment["metadata"]["generation"]
        ):
            status["phase"] = "Running"
        return {"phase": "Pending", **status}

    @property
    def best(self) -> Best:
        status = self.status
        if "best" not in status:
            raise ClientError(f"{self.name} has no best result: {status.get('message', 'it has not begun')}")
        return self._result(status["best"])

    @property
    def pareto(self) -> list[Best]:
        """With `others`, the results that no other beats by every objective: up to 32, the best by `metric` first."""
        return [self._result(member) for member in self.status.get("pareto", ())]

    def _result(self, best: Object) -> Best:
        parameters: dict[str, Any] = {}
        for name, value in best["parameters"].items():
            *outer, last = name.split(".")
            level = parameters
            for part in outer:
                level = level.setdefault(part, {})
            level[last] = value
        value = float(best["value"])  # An API server drops the point from a whole number.
        others = {name: float(other) for name, other in best.get("others", {}).items()}
        checkpoint, reused_from = best.get("checkpoint"), best.get("reusedFrom")
        return Best(best["trial"], value, best["iteration"], parameters, checkpoint, self, others, reused_from)

    def wait(self, timeout: float | None = None, *, progress: bool = True) -> Experiment:
        """Returns once it has succeeded or is suspended. Raises `ExperimentFailed`, or `TimeoutError`.

        Interrupting this leaves the search running.
        """
        bar, began = Progress(self.name), time.monotonic()
        try:
            try:
                while (status := self.status)["phase"] not in AT_REST:
                    if progress:
                        bar.show(status, is_last=False)
                    if timeout is not None and time.monotonic() - began > timeout:
                        raise TimeoutError(f"{self.name} is still going: {status.get('message', '')}")
                    time.sleep(self._place.poll_seconds)
                if progress:
                    bar.show(status, is_last=True)
            finally:
                bar.close()
        except KeyboardInterrupt:
            print(f"{self.name} goes on. Get back to it with {self!r}; .suspend() saves it.", file=sys.stderr)
            raise
        if status["phase"] == "Failed":
            raise ExperimentFailed(f"{self.name} has failed: {status['message']}")
        doubts = [warning["message"] for warning in status.get("warnings", ())]
        if status["phase"] == "Suspended":
            doubts.append(f"{status['message']}; .resume() goes on with it")
        elif status["trials"].get("failed"):
            doubts.append(f"{status['trials']['failed']} of its trials failed; .trials() has their messages")
            best = status.get("best", {}).get("trial")
            if best and self._trial_phase(best) == "Failed":
                doubts.append(f"the best result is of {best}, which failed afterwards")
        for doubt in doubts:
            warnings.warn(f"{self.name}: {doubt}", stacklevel=2)
        return self

    def suspend(self) -> None:
        """Saves every trial, and returns when all have left."""
        self._place.suspend(self.name)

    def resume(self) -> Experiment:
        self._place.resume(self.name)
        return self

    def extend(self, *, samples: int | None = None, iterations: int | None = None) -> Experiment:
        """Raises `search.samples` or `stop.iterations` to these totals, and goes on with the same code."""
        manifest = self._manifest()
        spec = manifest["spec"]
        for part, name, total, default in [("search", "samples", samples, 1), ("stop", "iterations", iterations, 0)]:
            present = spec.get(part, {}).get(name, default)
            if total is not None and total < present:
                raise ValueError(f"{name} is the new total, and the search has {present} already")
            if total is not None:
                spec.setdefault(part, {})[name] = total
        spec["suspend"] = False
        self._place.apply(manifest)
        return self

    def trials(self) -> pandas.DataFrame:
        """A row for each trial, the best first: its phase, score, metrics and, under `config/`, parameters."""
        rows = []
        if self._is_unbegun():
            return _pandas().DataFrame()
        for trial in json.loads(self._read("status", f"cexp/{self.name}", "--output=json"))["trials"]:
            own = {
                key: trial[key]
                for key in ("phase", "score", "iteration", "message", "feasible", "pareto")
                if key in trial
            }
            metrics = {
                f"metrics/{name}" if name in own else name: it for name, it in _numbers(trial["metrics"]).items()
            }
            config = {f"config/{name}": value for name, value in trial["parameters"].items()}
            rows.append({**metrics, "trial": trial["name"], **own, **config})
        frame = _pandas().DataFrame(rows)
        first = [name for name in ("trial", "phase", "score", "iteration") if name in frame]
        return frame[[*first, *(name for name in frame if name not in first)]]

    def history(self) -> pandas.DataFrame:
        """A row for each report of each trial, with the columns of `kubectl cultivar export`."""
        if self._is_unbegun():
            return _pandas().DataFrame()
        lines = self._read("export", f"cexp/{self.name}", "--output=jsonl").split("\n")
        return _pandas().json_normalize([_numbers(json.loads(line)) for line in lines if line], sep="/")

    def logs(self, trial: str) -> str:
        """What a trial's rank 0 has printed."""
        printed = [self._read("logs", f"ctrial/{trial}", f"--stream={stream}") for stream in ("stdout", "stderr")]
        return "".join(printed)

    def to_yaml(self) -> str:
        """The Experiment that was applied."""
        return _plugin.call(["run", "--dry-run", "-"], self._manifest(), quiet=True)

    def _trial_phase(self, name: str) -> str:
        trials = json.loads(self._read("status", f"cexp/{self.name}", "--output=json"))["trials"]
        return next((str(trial["phase"]) for trial in trials if trial["name"] == name), "")

    def _is_unbegun(self) -> bool:
        return "incarnation" not in self.status

    def _manifest(self) -> Object:
        manifest = self._place.manifest(self.name)
        if not manifest:
            raise ClientError(f"{self.name} has been deleted")
        return manifest

    def _read(self, *arguments: str) -> str:
        return _plugin.call([*arguments, *self._place.flags(self.name)])


def get(
    name: str,
    *,
    store: str | os.PathLike[str] | None = None,
    namespace: str | None = None,
    context: str | None = None,
) -> Experiment:
    """A search by its name: a local one of ./cultivar-results, or else the cluster's.

    With `store`, a folder or `s3://BUCKET/PATH`, it is looked for there, and needs no cluster.
    """
    place: Place = Machine(store)
    if namespace or context or not place.manifest(name):
        flags = [f"--store={store}", *([f"--namespace={namespace}"] if namespace else [])]
        place = Cluster(namespace, context) if store is None else Place(flags, f", store={str(store)!r}")
    if not place.experiment(name):
        raise ClientError(f"there is no search called {name} in {store or 'the namespace, nor in ./cultivar-results'}")
    return Experiment(name, place)


def _numbers(row: Object) -> Object:
    """JSON has these metrics as text."""
    return {
        name: float(value)
        if value in ("NaN", "Infinity", "-Infinity")
        else _numbers(value)
        if isinstance(value, dict) and name != "config"
        else value
        for name, value in row.items()
    }


def _pandas() -> Any:
    try:
        import pandas
    except ImportError:
        raise ClientError("a DataFrame takes pandas: pip install pandas") from None
    return pandas
