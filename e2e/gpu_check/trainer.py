"""Runs the trainer and plays its agent, so that a check decides when it saves, is interrupted and gets another trial.

The messages are those of crates/protocol/src/process.rs.
"""

import io
import json
import socket
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .context import Context, Failure, Params, require
from .processes import cause

CHECKPOINT_FILES = "model.safetensors", "optimizer.safetensors", "progress.json"


@dataclass
class Script:
    params: Params
    restore: Path | None = None
    iteration: int = 0
    # The trainer sees the interrupt in the first step after this report.
    interrupt_after: int | None = None
    saves: bool = True


@dataclass
class Run:
    """What one rank did with one trial."""

    metrics: list[dict[str, float]] = field(default_factory=list)
    times: list[float] = field(default_factory=list)
    checkpoints: list[Path] = field(default_factory=list)
    stderr: str = ""


def require_identical(one: Path, other: Path, otherwise: str) -> None:
    different = [name for name in CHECKPOINT_FILES if (one / name).read_bytes() != (other / name).read_bytes()]
    require(not different, f"{otherwise}, in {' and '.join(different)}")


class Rank:
    """One process, which is kept from trial to trial as under `workers.reuse: Process`."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self.home = Path(tempfile.mkdtemp(prefix="trainer-", dir=context.folder))
        self.log = self.home / "stderr.log"
        self.log.touch()
        self.process: subprocess.Popen[bytes] | None = None
        self.stream: io.BufferedRWPair | None = None

    def run(self, script: Script, group: dict[str, str]) -> Run:
        folder = Path(tempfile.mkdtemp(dir=self.home))
        params, logged = self.context.params(script.params), self.log.stat().st_size
        # A socket's path is limited to 107 bytes.
        with tempfile.TemporaryDirectory() as short, socket.socket(socket.AF_UNIX) as listener:
            listener.bind(f"{short}/socket")
            listener.listen()
            variables = {
                "CULTIVAR_REUSE": "1",
                "CULTIVAR_SOCKET": f"{short}/socket",
                "CULTIVAR_INTERRUPT_FILE": str(folder / "interrupt"),
                "CULTIVAR_PARAMS": json.dumps(params),
                "CULTIVAR_ITERATION": str(script.iteration),
                "CULTIVAR_RESTORE_DIR": str(script.restore) if script.restore else None,
            }
            self.begin({**variables, **group}, folder)
            self.accept(listener)
        run = self.answer(script, folder)
        run.stderr = self.log.read_bytes()[logged:].decode(errors="replace")
        self.context.require_device(run.stderr, params)
        return run

    def begin(self, variables: dict[str, str | None], folder: Path) -> None:
        if self.stream:
            self.send({"next": {"variables": variables, "workingDir": str(folder)}})
            self.stream.close()
            return
        environment = self.context.variables() | {name: value for name, value in variables.items() if value}
        with open(self.home / "stdout.log", "ab") as stdout, open(self.log, "ab") as stderr:
            self.process = subprocess.Popen(
                [self.context.programs / "cultivar-trainer"], env=environment, cwd=folder, stdout=stdout, stderr=stderr
            )

    def accept(self, listener: socket.socket) -> None:
        listener.settimeout(0.1)
        while self.process and self.process.poll() is None:
            try:
                connection, _ = listener.accept()
            except TimeoutError:
                continue
            with connection:
                self.stream = connection.makefile("rwb")
            return
        raise self.ended()

    def answer(self, script: Script, folder: Path) -> Run:
        run = Run()
        while (request := self.receive()) != "done":
            report = request.get("report")
            if report:
                run.times.append(time.perf_counter())
                run.metrics.append(report["metrics"])
            if script.saves:
                run.checkpoints.append(folder / str(len(run.checkpoints)))
                run.checkpoints[-1].mkdir()
                self.send({"save": {"dir": str(run.checkpoints[-1])}})
                require((saved := self.receive()) == "saved", f"the trainer did not save: {saved}")
            if script.interrupt_after == script.iteration + len(run.metrics):
                (folder / "interrupt").touch()
            self.send({"verdict": "Continue" if report else "Leave"})
        return run

    def send(self, reply: object) -> None:
        assert self.stream
        self.stream.write(json.dumps(reply).encode() + b"\n")
        self.stream.flush()

    def receive(self) -> Any:
        assert self.stream
        if line := self.stream.readline():
            return json.loads(line)
        raise self.ended()

    def ended(self) -> Failure:
        assert self.process
        code = self.process.wait()
        return Failure(f"the trainer ended with code {code}: {cause(self.log.read_text(errors='replace'))}")

    def finish(self) -> None:
        if self.process:
            self.send("exit")
            if self.process.wait():
                raise self.ended()


class Trainer:
    """The ranks of a group. `local_ranks` has the index of each one's GPU."""

    def __init__(self, context: Context, local_ranks: tuple[int, ...] = (0,)) -> None:
        self.local_ranks = local_ranks
        self.ranks = [Rank(context) for _ in local_ranks]

    @property
    def pid(self) -> int:
        """Rank 0's, once it has had a trial."""
        assert self.ranks[0].process
        return self.ranks[0].process.pid

    def run(self, script: Script) -> Run:
        """Returns rank 0's part when all ranks wait for their next trial."""
        with socket.create_server(("127.0.0.1", 0)) as server:
            port = server.getsockname()[1]
        group = {"WORLD_SIZE": str(len(self.ranks)), "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port)}
        pool = ThreadPoolExecutor(len(self.ranks))
        futures = [
            pool.submit(rank.run, script, group | {"RANK": str(index), "LOCAL_RANK": str(self.local_ranks[index])})
            for index, rank in enumerate(self.ranks)
        ]
        pool.shutdown(wait=False)
        # The first to fail has the cause, and its peers may wait for it for ever.
        first, *others = [future.result() for future in as_completed(futures)]
        require(all(other.metrics == first.metrics for other in others), "the ranks report different metrics")
        return futures[0].result()

    def __enter__(self) -> "Trainer":  # noqa: PYI034 - Python 3.10 has no Self
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        # After a failure the check ends, and its processes with it.
        if not failure:
            for rank in self.ranks:
                rank.finish()
