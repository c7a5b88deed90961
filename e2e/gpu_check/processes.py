"""Starts and ends processes, so that none outlives its check."""

import ctypes
import os
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

PR_SET_PDEATHSIG = 1
PR_SET_CHILD_SUBREAPER = 36


def adopt_orphans() -> None:
    """Agents start sessions of their own, so only descent tells that a process is this one's."""
    prctl = ctypes.CDLL(None).prctl
    for option, value in (PR_SET_CHILD_SUBREAPER, 1), (PR_SET_PDEATHSIG, signal.SIGTERM):
        prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0)))


def descendants(ancestor: int) -> list[int]:
    """Those that still run."""
    children: dict[int, list[int]] = {}
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError, ValueError):
            state, parent = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[:2]
            if state != b"Z":
                children.setdefault(int(parent), []).append(int(pid))
    found = children.pop(ancestor, [])
    for child in found:
        found.extend(children.pop(child, []))
    return found


def kill_descendants(ancestor: int) -> None:
    # More than once, because one may have been starting another.
    for _ in range(3):
        for pid in descendants(ancestor):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)


def wait_or_kill(process: subprocess.Popen[bytes], seconds: float) -> int | None:
    """The exit code of the leader of a process group, or None if its time ran out. Either way the group is ended."""
    try:
        return process.wait(seconds)
    except subprocess.TimeoutExpired:
        return None
    finally:
        if process.poll() is None:
            process.send_signal(signal.SIGSTOP)
            kill_descendants(process.pid)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        # One that is stuck in the driver may never go.
        with suppress(subprocess.TimeoutExpired):
            process.wait(2)


def capture(
    command: list[str], seconds: float, folder: Path, variables: dict[str, str] | None = None
) -> tuple[int | None, str, str]:
    """The exit code, stdout and stderr."""
    with (
        tempfile.TemporaryFile("w+", errors="replace") as out,
        tempfile.TemporaryFile("w+", errors="replace") as err,
    ):
        process = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=out, stderr=err, cwd=folder, env=variables, start_new_session=True
        )
        code = wait_or_kill(process, seconds)
        out.seek(0)
        err.seek(0)
        return code, out.read(), err.read()


def cause(output: str) -> str:
    """The first line that names an error, since a backtrace or a table may follow it. Otherwise the last line."""
    lines = output.strip().splitlines() or ["it printed nothing"]
    return next((line for line in lines if "error:" in line.lower() or line.startswith("Message:")), lines[-1])
