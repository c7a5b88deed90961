"""One line that shows how far a search has come. A terminal or a notebook redraws it, and a log gets a few."""

from __future__ import annotations

import shutil
import sys
import time
from collections.abc import Mapping
from typing import Any

_WIDTH = 20
_LOG_SECONDS = 30


class Progress:
    def __init__(self, name: str) -> None:
        self._name = name
        in_notebook = "ipykernel" in sys.modules
        # A notebook shows stderr in red.
        self._stream = sys.stdout if in_notebook else sys.stderr
        self._is_redrawn = in_notebook or self._stream.isatty()
        self._line, self._shown_at = "", time.monotonic()

    def show(self, status: Mapping[str, Any], is_last: bool) -> None:
        counts = status.get("trials", {})
        ended = sum(counts.get(phase, 0) for phase in ("succeeded", "stopped", "failed"))
        bar = "=" * (_WIDTH * ended // (counts.get("total") or 1))
        message = "".join(it if it.isprintable() else " " for it in status.get("message", "").partition("\n")[0])
        line = f"{self._name} [{bar:{_WIDTH}}] {message}"
        if self._is_redrawn:
            if self._stream.isatty() and not is_last:
                line = line[: shutil.get_terminal_size().columns - 1]
            if line != self._line:
                print(f"\r{line:{len(self._line)}}", end="", file=self._stream, flush=True)
                self._line = line
        elif is_last or (line != self._line and time.monotonic() - self._shown_at > _LOG_SECONDS):
            print(line, file=self._stream, flush=True)
            self._line, self._shown_at = line, time.monotonic()

    def close(self) -> None:
        if self._is_redrawn and self._line:
            print(file=self._stream, flush=True)
