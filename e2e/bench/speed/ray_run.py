"""Starts Ray Tune in a network namespace that has only loopback."""

import json
import os
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

import journal
from bench import CACHE, HERE, Bench, BenchError

ISOLATED = ["unshare", "-n", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
VARIABLES = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "AWS_EC2_METADATA_DISABLED": "true",
    "PYTHONDONTWRITEBYTECODE": "1",
    "PYTHONPATH": str(HERE),
}


class RayRun(NamedTuple):
    seconds: float
    entries: list[journal.Entry]


def run_ray(bench: Bench, workload: str, **settings: object) -> RayRun:
    folder = Path(tempfile.mkdtemp(prefix="ray.", dir=bench.scratch))
    job = {"workload": workload, "folder": str(folder), "journal": str(folder / "journal"), **settings}
    command = [*ISOLATED, str(CACHE / "ray/bin/python"), str(HERE / "ray_workloads.py"), json.dumps(job)]
    with (folder / "log").open("w") as log:
        done = subprocess.run(command, env=os.environ | VARIABLES, stdout=log, stderr=log, check=False)
    if done.returncode != 0:
        raise BenchError(f"Ray Tune failed:\n{(folder / 'log').read_text(errors='replace')[-3000:]}")
    return RayRun(float((folder / "seconds").read_text()), journal.read(folder / "journal"))
