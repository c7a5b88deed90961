"""The local cluster, through kubectl and /proc."""

import copy
import json
import os
import re
import signal
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from bench import BenchError

Object = dict[str, Any]
OPERATOR = ["--namespace=cultivar-system", "deployment/cultivar-operator"]
PATIENCE_SECONDS = 600


def kubectl(*args: str, stdin: str = "") -> str:
    done = subprocess.run(["kubectl", *args], input=stdin, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise BenchError(f"kubectl {' '.join(args)}: {done.stderr.strip()}")
    return done.stdout


def items(path: str) -> list[Object]:
    return json.loads(kubectl("get", "--raw", path))["items"]


def size_of(item: Object) -> int:
    """As JSON, with its managed fields."""
    return len(json.dumps(item, separators=(",", ":"), ensure_ascii=False).encode())


def wait_until(what: str, condition: Callable[[], bool]) -> None:
    """Polls, so it is for what isn't timed."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise BenchError(f"timed out waiting for {what}")
        time.sleep(0.5)


def writes_during(seconds: float) -> int:
    """By the API server's own count: to Experiments, Trials, pods and Events, from anyone."""

    def total() -> int:
        counters = re.findall(r"(?m)^apiserver_request_total\{(.*)\} (\S+)$", kubectl("get", "--raw", "/metrics"))
        if not counters:
            raise BenchError("the API server has no apiserver_request_total")
        wanted = r'\bresource="(experiments|trials|pods|events)".*\bverb="(POST|PUT|PATCH|APPLY|DELETE\w*)"'
        return sum(int(float(count)) for labels, count in counters if re.search(wanted, labels))

    before = total()
    time.sleep(seconds)
    return total() - before


class Process:
    """PID 1 of a pod's first container, as the host sees it."""

    def __init__(self, pod: Object) -> None:
        self.pod = pod["metadata"]["name"]
        self.container = container = pod["status"]["containerStatuses"][0]["containerID"].rpartition("/")[2]
        for folder in Path("/proc").glob("[0-9]*"):
            try:
                if container in (folder / "cgroup").read_text() and self.field(folder, "NSpid")[-1] == "1":
                    self.folder = folder
                    return
            except OSError:
                continue
        raise BenchError(f"found no process for the pod {self.pod}")

    @staticmethod
    def field(folder: Path, name: str) -> list[str]:
        lines = (folder / "status").read_text().splitlines()
        for line in lines:
            if line.startswith(f"{name}:"):
                return line.split()[1:]
        raise BenchError(f"the process {folder.name} has no {name}, so it has ended")

    def children(self) -> list[Self]:
        found = []
        for folder in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if self.field(folder, "PPid") == [self.folder.name]:
                    found.append(copy.copy(self))
                    found[-1].folder = folder
        return found

    def send(self, number: signal.Signals) -> None:
        """Only if its id still belongs to the container: a process that has ended may have left it to any other."""
        if self.container not in (self.live_folder() / "cgroup").read_text():
            raise BenchError(f"the process of the pod {self.pod} has ended")
        os.kill(int(self.folder.name), number)

    def live_folder(self) -> Path:
        if not self.folder.exists():
            raise BenchError(f"the process of the pod {self.pod} ended while it was being measured")
        return self.folder

    def resident_bytes(self) -> int:
        return 1024 * int(self.field(self.live_folder(), "VmRSS")[0])

    def peak_bytes(self) -> int:
        return 1024 * int(self.field(self.live_folder(), "VmHWM")[0])

    def cpu_seconds(self) -> float:
        # Linux's id for another process's CPU clock, which is finer than the ticks in /proc.
        return time.clock_gettime(~int(self.live_folder().name) << 3 | 2)


def fresh_operator() -> Process:
    """Restarts it, so that its memory owes nothing to earlier rows."""
    kubectl("rollout", "restart", *OPERATOR)
    kubectl("rollout", "status", *OPERATOR, f"--timeout={PATIENCE_SECONDS}s")
    pods = items("/api/v1/namespaces/cultivar-system/pods")
    live = [pod for pod in pods if pod["status"]["phase"] == "Running" and "deletionTimestamp" not in pod["metadata"]]
    return Process(next(pod for pod in live if pod["spec"]["containers"][0]["name"] == "operator"))
