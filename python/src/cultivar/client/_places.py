"""Where a search runs: on a cluster, or in a process of this machine. Or it is only read from a store."""

from __future__ import annotations

import fcntl
import json
import os
import signal
import socket
import subprocess
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from . import _plugin
from ._errors import ClientError

Object = dict[str, Any]
DEFAULT_STORE = "cultivar-results"
AT_REST = ("Succeeded", "Failed", "Suspended")


class Place:
    """As it stands, a store that is only read."""

    poll_seconds = 2.0

    def __init__(self, flags: Sequence[str], way_back: str) -> None:
        self._flags = list(flags)
        self.way_back = way_back
        """The arguments of `get` after the name."""

    def flags(self, name: str) -> list[str]:
        """For a reading verb."""
        return self._flags

    def experiment(self, name: str) -> Object | None:
        found: Object | None = json.loads(_plugin.call(["get", name, *self.flags(name)], quiet=True))
        return found

    def apply(self, manifest: Object, code: Sequence[str] = ()) -> None:
        raise ClientError("this search is only read from a store: go on with it where it was started")

    def suspend(self, name: str) -> None:
        self.apply({})

    def resume(self, name: str) -> None:
        self.apply({})

    def repeat(self, name: str) -> None:
        """For a second call of `tune` with the same arguments."""
        self.resume(name)

    def manifest(self, name: str) -> Object | None:
        found = self.experiment(name)
        if found:
            metadata = {key: found["metadata"].get(key) for key in ("name", "namespace", "labels", "annotations")}
            metadata = {key: value for key, value in metadata.items() if value}
            return {
                "apiVersion": found["apiVersion"],
                "kind": found["kind"],
                "metadata": metadata,
                "spec": found["spec"],
            }
        return None


class Cluster(Place):
    poll_seconds = 1.0

    def __init__(self, namespace: str | None, context: str | None) -> None:
        given = {name: value for name, value in [("namespace", namespace), ("context", context)] if value}
        way_back = "".join(f", {name}={value!r}" for name, value in given.items())
        super().__init__([f"--{name}={value}" for name, value in given.items()], way_back)

    def apply(self, manifest: Object, code: Sequence[str] = ()) -> None:
        _plugin.call(["run", "-", *_plugin.code_flags(code), *self._flags], manifest, quiet=True)

    def suspend(self, name: str) -> None:
        _plugin.call(["suspend", f"cexp/{name}", "--wait", *self._flags])

    def resume(self, name: str) -> None:
        _plugin.call(["resume", f"cexp/{name}", *self._flags])


class Machine(Place):
    """Each search has a folder under `<store>/.client`, and a runner that outlives this process."""

    poll_seconds = 0.05

    def __init__(self, store: str | os.PathLike[str] | None) -> None:
        self.store = Path(store or DEFAULT_STORE).expanduser().resolve()
        super().__init__([], "" if store is None else f", store={str(self.store)!r}")

    def folder(self, name: str) -> Path:
        return self.store / ".client" / name

    def flags(self, name: str) -> list[str]:
        experiment = self.experiment(name) or {}
        folder = experiment.get("status", {}).get("folder")
        if not folder:
            raise ClientError(f"{name} has no results yet")
        bucket = experiment["spec"]["storage"].get("s3")
        return [f"--store=s3://{bucket['bucket']}/{folder}" if bucket else f"--store={self.store / folder}"]

    def manifest(self, name: str) -> Object | None:
        return self._read(name, "experiment.json")

    def experiment(self, name: str) -> Object | None:
        # In this order, because a runner writes its last status before it goes.
        is_running = self._is_running(name)
        published = self._read(name, "status.json")
        if not published:
            return None
        experiment: Object = published["experiment"]
        status = experiment.setdefault("status", {})
        if is_running and status.get("phase") in AT_REST:
            status["phase"] = "Running"
        elif not is_running and status.get("phase") not in AT_REST:
            status.update(phase="Suspended", message="its runner was killed")
        return experiment

    def apply(self, manifest: Object, code: Sequence[str] = ()) -> None:
        name, spec = manifest["metadata"]["name"], manifest["spec"]
        self.suspend(name)
        (self.make_folder(name) / "experiment.json").write_text(json.dumps(manifest))
        earlier = self._read(name, "runner.json") or {}
        results = (self.experiment(name) or {}).get("status", {}).get("folder") or earlier.get("results")
        if results:
            # Left to choose, a runner would start afresh after an edit to the script.
            manifest = {**manifest, "spec": {**spec, "storage": {**spec["storage"], "path": results, "resume": "Auto"}}}
        archive = self.store / f"{results}/code-{spec.get('code', {}).get('digest')}.tar.gz"
        # Until a trial has begun, the store has no copy of the code, and no result depends on which it was.
        is_stored = bool(results) and ("s3" in spec["storage"] or archive.exists())
        self._start(manifest, {"code": list(code) or earlier.get("code", []), "results": results}, not is_stored)

    def repeat(self, name: str) -> None:
        manifest = self.manifest(name)
        if manifest and not self._is_running(name):
            self._start(manifest, {"code": (self._read(name, "runner.json") or {}).get("code", [])}, ships=True)

    def _start(self, manifest: Object, record: Object, ships: bool) -> None:
        """`record` has the folders of the code, and that of the results if there are any to go on from."""
        folder, code = self.folder(manifest["metadata"]["name"]), record["code"] if ships else []
        (folder / "applied.json").write_text(json.dumps(manifest))
        (folder / "runner.json").write_text(json.dumps({"host": socket.gethostname(), **record}))
        (folder / "status.json").unlink(missing_ok=True)
        store = [] if "s3" in manifest["spec"]["storage"] else [f"--store={self.store}"]
        command = [_plugin.binary(), "run", "--local", str(folder / "applied.json"), *store]
        command += [*_plugin.code_flags(code), f"--status-file={folder / 'status.json'}"]
        with open(folder / "runner.log", "wb") as log:
            # The runner holds the lock for as long as it lives.
            fcntl.flock(log, fcntl.LOCK_EX)
            runner = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True)
        threading.Thread(target=runner.wait, daemon=True).start()
        while runner.returncode is None and not (folder / "status.json").exists():
            time.sleep(0.01)
        said = (folder / "runner.log").read_text(errors="replace")
        if not (folder / "status.json").exists():
            raise ClientError(said.strip())
        _plugin.warn([line for line in said.splitlines() if "left out of the code" not in line])

    def make_folder(self, name: str) -> Path:
        if not self.store.exists():
            self.store.mkdir(parents=True, exist_ok=True)
            (self.store / ".gitignore").write_text("*\n")
        self.folder(name).mkdir(parents=True, exist_ok=True)
        return self.folder(name)

    def suspend(self, name: str) -> None:
        published, runner = self._read(name, "status.json"), self._read(name, "runner.json")
        if not (published and runner and self._is_running(name)):
            return
        if runner["host"] != socket.gethostname():
            raise ClientError(f"{name} is running on {runner['host']}, and can be steered only from there")
        try:
            os.kill(published["pid"], signal.SIGTERM)
        except ProcessLookupError:
            pass
        while self._is_running(name):
            time.sleep(self.poll_seconds)

    def resume(self, name: str) -> None:
        manifest = self.manifest(name)
        if manifest and not self._is_running(name):
            self.apply(manifest)

    def _is_running(self, name: str) -> bool:
        try:
            with open(self.folder(name) / "runner.log", "rb") as log:
                fcntl.flock(log, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False

    def _read(self, name: str, file: str) -> Object | None:
        try:
            content: Object = json.loads((self.folder(name) / file).read_text(encoding="utf-8"))
        except FileNotFoundError:
            return None
        return content
