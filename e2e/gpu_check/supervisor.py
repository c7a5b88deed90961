"""Gives each check a process and a time limit, and gathers what it leaves."""

import json
import os
import shutil
import subprocess
import sys
import time
from dataclasses import asdict
from pathlib import Path

from . import processes
from .checks import CHECKS
from .context import Context
from .report import Outcome, Result

LOG_TAIL_BYTES = 16_000


def time_limit(own: float, later: float, left: float) -> float:
    """A check may use what earlier ones have saved, but not what later ones need. If time is short, all get less."""
    return min(3 * own, left - later) if left >= own + later else left * own / (own + later)


def run(context: Context, limit: float) -> Result:
    if limit < 1:
        return Result(context.name, Outcome.FAILED, "no time was left for it", [], 0, "")
    began, folder = time.monotonic(), context.folder
    folder.mkdir()
    (folder / "notes").touch()
    with open(folder / "check.log", "wb") as log:
        worker = subprocess.Popen(
            [sys.executable, "-u", "-m", "gpu_check.worker", json.dumps(asdict(context)), str(limit)],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            cwd=folder,
            # What a killed process leaves in TMPDIR goes with the rest.
            env=os.environ | CHECKS[context.name].variables | {"TMPDIR": str(folder), "OMP_NUM_THREADS": "1"},
            start_new_session=True,
        )
    code = processes.wait_or_kill(worker, limit)
    if code == 0:
        word, reason = json.loads((folder / "outcome").read_text())
        outcome = Outcome(word)
    else:
        outcome = Outcome.FAILED
        reason = f"it did not end within {limit:.0f} s" if code is None else f"its process ended with code {code}"
    notes = (folder / "notes").read_text().splitlines()
    result = Result(context.name, outcome, reason, notes, time.monotonic() - began, logs(folder))
    shutil.rmtree(folder, ignore_errors=True)
    return result


def logs(folder: Path) -> str:
    parts = []
    for path in sorted(folder.rglob("*.log")):
        if tail := path.read_bytes()[-LOG_TAIL_BYTES:].decode(errors="replace").strip():
            parts.append(f"==> {path.relative_to(folder.parent)}\n{tail}\n\n")
    return "".join(parts)
