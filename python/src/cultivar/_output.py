"""The process's standard output and error, which under Cultivar are pipes and so are buffered."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Callable


def flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except (AttributeError, OSError, ValueError):
            pass  # The program has closed it, or replaced it with something that only writes.


def flush_native() -> None:
    """What extension modules have written with printf."""
    _fflush()(None)


@functools.cache
def _fflush() -> Callable[[None], object]:
    try:
        import ctypes

        return ctypes.CDLL(None).fflush
    except (ImportError, OSError, AttributeError):
        return lambda _: None


def show(line: str) -> None:
    try:
        print(line, flush=True)
    except UnicodeEncodeError:
        show(line.encode("ascii", "backslashreplace").decode())
    except BrokenPipeError:
        # A reader that has gone, such as `head`, is no reason to stop training or to fail at exit.
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), sys.stdout.fileno())
