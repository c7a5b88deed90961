"""One Experiment of the benchmark. It is in `default`, stores on that namespace's claim or in MinIO, and leaves nothing behind."""

import json
import shutil
import subprocess
import time
from collections.abc import Callable, Generator
from contextlib import closing
from pathlib import Path
from typing import Self

import journal
from bench import HERE, PYTHON, Bench, BenchError, axes, claim_folder
from cluster import Object, items, kubectl, size_of, wait_until
from stores import Store, Volume

API = "/apis/cultivar.dev/v1alpha1/namespaces/default"
CORE_API = "/api/v1/namespaces/default"
LONGEST_SECONDS = 3600
CLAIM = Volume()
SDK = HERE.parents[2] / "python/src"


def grid_of(points: int) -> list[Object]:
    return [{"name": name, "grid": values} for name, values in axes(points).items()]


class Experiment:
    """`with` applies it. `spec` is laid over four trials at once, each running `workload` in a reused Python process."""

    def __init__(self, bench: Bench, name: str, workload: str, spec: Object, store: Store = CLAIM) -> None:
        self.name = f"speed-{name}"
        self.store, self.path = store, f"default/{self.name}"
        self.folder = claim_folder() / self.path
        self.copy = bench.scratch / f"{self.name}.store"
        self.journal_file = bench.scratch / self.name
        self.selector = f"labelSelector=cultivar.dev/experiment={self.name}"
        self.largest_bytes = 0
        # The host's Python and its C library, in busybox: the cluster can't pull an image.
        mounts = [str(path) for path in [PYTHON, "/lib/x86_64-linux-gnu", "/lib64", SDK, HERE, bench.scratch]]
        self.container: Object = {
            "name": "trainer",
            "image": "localhost/busybox:dev",
            "command": [f"{PYTHON}/bin/python", "-sB", f"{HERE}/workloads.py", workload, str(self.journal_file)],
            "env": [{"name": "PYTHONPATH", "value": str(SDK)}, {"name": "AWS_EC2_METADATA_DISABLED", "value": "true"}],
            "volumeMounts": [{"name": f"host-{n}", "mountPath": path} for n, path in enumerate(mounts)],
        }
        volumes = [{"name": f"host-{n}", "hostPath": {"path": path}} for n, path in enumerate(mounts)]
        self.pod: Object = {"containers": [self.container], "volumes": volumes}
        self.spec: Object = {
            "objective": {"metric": "score", "mode": "Maximize"},
            "parallelism": 4,
            "failures": {"retries": 0},
            "storage": store.spec(),
            **spec,
            "workers": {"reuse": "Process", "template": {"spec": self.pod}, **spec.get("workers", {})},
        }

    def __enter__(self) -> Self:
        self.remove()
        kind = {"apiVersion": "cultivar.dev/v1alpha1", "kind": "Experiment"}
        manifest = {**kind, "metadata": {"name": self.name, "namespace": "default"}, "spec": self.spec}
        self.applied = time.monotonic()
        created = kubectl("create", "--validate=false", "--filename=-", "--output=json", stdin=json.dumps(manifest))
        self.written = json.loads(created)["metadata"]
        return self

    def __exit__(self, *_: object) -> None:
        self.remove()

    def remove(self) -> None:
        # The garbage collector takes minutes over 10,000 Trials, and the next row would pay for it. So they go first,
        # while the Experiment is suspended and can't make them again.
        if items(f"{API}/experiments?fieldSelector=metadata.name={self.name}"):
            self.suspend(True)
            with closing(self.statuses()) as statuses:
                next(statuses)
        # A page at a time, or the request times out.
        page = f"{API}/trials?{self.selector}&limit=1000"
        while json.loads(kubectl("delete", "--raw", page))["items"]:
            pass
        kubectl("delete", "--namespace=default", "--ignore-not-found", f"cexp/{self.name}")
        wait_until("the pods to go", lambda: not self.pods())
        self.store.remove(self.path)
        shutil.rmtree(self.copy, ignore_errors=True)
        self.journal_file.unlink(missing_ok=True)

    def pods(self) -> list[Object]:
        return items(f"{CORE_API}/pods?{self.selector}")

    def running_pods(self) -> list[Object]:
        def runs(pod: Object) -> bool:
            containers = pod["status"].get("containerStatuses", [])
            return "deletionTimestamp" not in pod["metadata"] and any("running" in it["state"] for it in containers)

        return list(filter(runs, self.pods()))

    def status(self) -> Object:
        return json.loads(kubectl("get", "--raw", f"{API}/experiments/{self.name}")).get("status", {})

    def fetch(self, pattern: str = "*") -> Path:
        """Its folder on this machine, with at least the files whose names match."""
        return self.store.fetch(self.path, self.copy, pattern)

    def trials(self) -> list[Object]:
        return items(f"{API}/trials?{self.selector}")

    def entries(self) -> list[journal.Entry]:
        return journal.read(self.journal_file)

    def suspend(self, suspend: bool) -> None:
        self.patch({"suspend": suspend})

    def patch(self, spec: Object) -> None:
        patch = ["--type=merge", "--patch", json.dumps({"spec": spec})]
        patched = kubectl("patch", "--namespace=default", f"cexp/{self.name}", *patch, "--output=json")
        self.written = json.loads(patched)["metadata"]

    def wait_for(self, condition: Callable[[Object], bool]) -> Object:
        """Gives the first status that meets the condition. It watches, because polling would take CPU from the work."""
        status: Object = {}
        with closing(self.statuses()) as statuses:
            for status in statuses:
                if status.get("phase") == "Failed" or status.get("trials", {}).get("failed"):
                    causes = (it["status"] for it in self.trials() if it.get("status", {}).get("phase") == "Failed")
                    raise BenchError(f"{self.name} failed: {next(causes, status).get('message')}")
                if condition(status):
                    return status
        raise BenchError(f"gave up on {self.name}: {status.get('message')}")

    def statuses(self) -> Generator[Object]:
        """Those that describe the spec as it was last written."""
        # From the API server's cache: with this etcd, a watch from the very latest version times out.
        query = f"watch=1&resourceVersion=0&fieldSelector=metadata.name={self.name}&timeoutSeconds={LONGEST_SECONDS}"
        with subprocess.Popen(
            ["kubectl", "get", "--raw", f"{API}/experiments?{query}"], stdout=subprocess.PIPE
        ) as watch:
            try:
                for event in map(json.loads, watch.stdout or []):
                    experiment = event["object"]
                    if event["type"] == "ERROR":
                        raise BenchError(f"the watch on {self.name} failed: {experiment['message']}")
                    self.largest_bytes = max(self.largest_bytes, size_of(experiment))
                    version = experiment["metadata"]["uid"], experiment.get("status", {}).get("observedGeneration")
                    if version == (self.written["uid"], self.written["generation"]):
                        yield experiment["status"]
            finally:
                watch.kill()

    def finish(self, trials: int) -> float:
        """Gives the seconds from applying it to its end, once it is sure that so many trials ran and were stored."""
        counts = self.wait_for(lambda status: status.get("phase") == "Succeeded")["trials"]
        seconds = time.monotonic() - self.applied
        ended = counts["succeeded"] + counts["stopped"]
        stored = len(list(self.fetch("result.json").glob("*/result.json")))
        if not trials == ended == stored:
            raise BenchError(f"of {self.name}'s {trials} trials, {ended} ended and {stored} have results")
        return seconds
