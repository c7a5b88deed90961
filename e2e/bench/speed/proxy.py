"""Stands between the pods and the cluster's MinIO, to count, delay or fail their requests."""

import os
import socket
import threading
import time
from collections import Counter
from contextlib import suppress
from enum import Enum
from http.client import parse_headers
from io import BufferedIOBase, BytesIO
from socketserver import StreamRequestHandler, ThreadingTCPServer
from typing import Self
from urllib.parse import parse_qs, unquote, urlsplit

PIECE_BYTES = 1 << 18


class Outage(Enum):
    REFUSE = "breaks connections"
    HOLD = "holds requests, and delivers them late"
    MUTE = "carries out requests, and loses the replies"


class Proxy(ThreadingTCPServer):
    """`with` serves on MinIO's own address, which only the cluster's network reaches."""

    daemon_threads = True
    request_queue_size = 1024

    def __init__(self, delay_seconds: float = 0) -> None:
        minio = urlsplit(os.environ["RCLONE_CONFIG_MINIO_ENDPOINT"])
        super().__init__((minio.hostname or "", 0), Connection)
        self.minio = minio.hostname, minio.port or 80
        self.url = f"http://{minio.hostname}:{self.server_address[1]}"
        self.delay_seconds = delay_seconds
        self.outage: Outage | None = None
        self.lock = threading.Lock()
        # Both are by the kind of request.
        self.requests: Counter[str] = Counter()
        self.body_bytes: Counter[str] = Counter()

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.outage = None
        self.shutdown()
        self.server_close()


class Connection(StreamRequestHandler):
    """Requests pass byte for byte, so their signatures hold."""

    server: Proxy
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with suppress(OSError), socket.create_connection(self.server.minio) as self.minio:
            self.minio.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=self.pass_replies, daemon=True).start()
            try:
                while head := read_head(self.rfile):
                    self.pass_request(head)
                # MinIO drops a request whose sender has hung up, and a held one is meant to land.
                time.sleep(1)
            finally:
                self.minio.shutdown(socket.SHUT_RDWR)

    def pass_request(self, head: bytes) -> None:
        proxy, (first_line, _, rest) = self.server, head.partition(b"\r\n")
        method, target, _ = first_line.decode().split()
        kind, headers = kind_of(method, target), parse_headers(BytesIO(rest))
        if proxy.outage is Outage.REFUSE:
            raise ConnectionError
        with proxy.lock:
            proxy.requests[kind] += 1
        while proxy.outage is Outage.HOLD:
            time.sleep(0.05)
        time.sleep(proxy.delay_seconds)
        self.minio.sendall(head)
        if headers.get("Transfer-Encoding") == "chunked":
            while size := int((line := self.rfile.readline()).partition(b";")[0] or b"0", 16):
                self.minio.sendall(line)
                self.pass_body(kind, size + len(b"\r\n"))
            self.minio.sendall(line + read_head(self.rfile))
        else:
            self.pass_body(kind, int(headers.get("Content-Length", 0)))

    def pass_body(self, kind: str, size: int) -> None:
        while size:
            piece = self.rfile.read(min(size, PIECE_BYTES))
            if not piece:
                raise ConnectionError
            with self.server.lock:
                self.server.body_bytes[kind] += len(piece)
            self.minio.sendall(piece)
            size -= len(piece)

    def pass_replies(self) -> None:
        with suppress(OSError):
            while (piece := self.minio.recv(PIECE_BYTES)) and self.server.outage is not Outage.MUTE:
                self.connection.sendall(piece)
        with suppress(OSError):
            self.connection.shutdown(socket.SHUT_RDWR)


def read_head(stream: BufferedIOBase) -> bytes:
    """Up to and including an empty line. Nothing, if the stream ends first."""
    lines = []
    while line := stream.readline():
        lines.append(line)
        if line == b"\r\n":
            return b"".join(lines)
    return b""


def kind_of(method: str, target: str) -> str:
    """Such as `PUT result.json` or `LIST checkpoints/`."""
    url = urlsplit(target)
    query = parse_qs(url.query, keep_blank_values=True)
    if "delete" in query:
        return "DELETE many"
    if method == "GET" and "uploads" in query:
        return "LIST uploads"
    if method == "GET" and "list-type" in query:
        return f"LIST {place_of(query.get('prefix', [''])[0])}"
    _, _, key = unquote(url.path).lstrip("/").partition("/")
    return f"{method} {place_of(key)}"


def place_of(key: str) -> str:
    """What a key under `<namespace>/<experiment>/` is, without the names that differ from one trial or save to the next."""
    match key.split("/")[2:]:
        case [] | [""]:
            return "the Experiment's folder"
        case [_, ""]:
            return "the trial's folder"
        case [name] | [_, name] | [_, "checkpoints", _, "manifest.json" as name]:
            return "tfevents" if "tfevents" in name else name
        case path:
            return f"{path[1]}/"
