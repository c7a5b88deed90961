"""The socket to the pod's agent: one JSON value a line, and one reply to each request."""

from __future__ import annotations

import json
import os
import socket
import threading
from typing import Any

from ._errors import AgentGone, Error

_encode = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":")).encode
_decode = json.JSONDecoder().raw_decode


class Connection:
    """Opens at the first request. `with` reserves it for a conversation of several.

    A forked or unpickled copy, as in a DataLoader's worker, never uses the original's socket.
    """

    def __init__(self, path: str) -> None:
        self._path = path
        self._socket: socket.socket | None = None
        self._busy = False
        self._reset()

    def __reduce__(self) -> tuple[type[Connection], tuple[str]]:
        return Connection, (self._path,)

    def __enter__(self) -> None:
        if self._pid != os.getpid():
            self._reset()
        self._turn.acquire()
        if self._busy:
            self._turn.release()
            raise Error("a report is under way: `save` and signal handlers can't start another")
        self._busy = True

    def __exit__(self, *_: object) -> None:
        self._busy = False
        self._turn.release()

    def ask(self, request: object) -> Any:
        """Sends a request and waits for its reply. A refusal is an error."""
        # A file name that isn't UTF-8 has surrogates, which the agent couldn't read.
        line = (_encode(request) + "\n").encode(errors="replace")
        try:
            reply = self._exchange(line)
        except BaseException as error:
            # A reply that is still to come would be taken for the next request's.
            self.close()
            # Without a number, it was raised by a signal handler and is the program's own.
            if isinstance(error, OSError) and error.errno is not None:
                kind = AgentGone if isinstance(error, (ConnectionError, FileNotFoundError)) else Error
                raise kind(self._trouble(error.strerror)) from None
            raise
        if isinstance(reply, dict) and "refused" in reply:
            raise Error(f"the Cultivar agent refused: {reply['refused']}")
        return reply

    def unexpected(self, reply: object) -> Error:
        return Error(self._trouble(f"unexpected reply {reply!r}"))

    def close(self) -> None:
        if self._socket:
            self._socket.close()
            self._socket = None

    __del__ = close

    def _reset(self) -> None:
        self.close()
        self._pid = os.getpid()
        self._turn = threading.RLock()
        self._busy = False

    def _exchange(self, line: bytes) -> Any:
        if not self._socket:
            self._socket = socket.socket(socket.AF_UNIX)
            # A report waits at a barrier for as long as it takes, whatever socket.setdefaulttimeout says.
            self._socket.settimeout(None)
            self._socket.connect(self._path)
        self._socket.sendall(line)
        reply = b""
        while not reply.endswith(b"\n"):
            part = self._socket.recv(65536)
            if not part:
                raise AgentGone(self._trouble("it closed the connection"))
            reply += part
        try:
            return _decode(reply.decode())[0]
        except ValueError:
            raise self.unexpected(reply) from None

    def _trouble(self, cause: object) -> str:
        return f"cannot talk to the Cultivar agent at {self._path}: {cause}"
