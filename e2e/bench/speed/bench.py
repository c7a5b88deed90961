"""What every row shares: the run's settings, and the lines of the table."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
# The benchmark runs on the tests' Python, which is in the cache.
PYTHON = Path(sys.prefix)
CACHE = PYTHON.parent
MIB = 1 << 20


class BenchError(Exception):
    """A row has no figure, because its work failed."""


@dataclass(frozen=True)
class Bench:
    size: float
    with_ray: bool
    scratch: Path

    def scaled(self, full: int, least: int) -> int:
        return max(least, round(full * self.size))

    def trials(self, full: int) -> int:
        """A multiple of ten, as `axes` needs."""
        return 10 * self.scaled(full // 10, least=1)


@dataclass(frozen=True)
class Line:
    measure: str
    figure: str
    beside: str = ""
    ratio: float | None = None
    target: str = ""
    met: bool | None = None

    def __str__(self) -> str:
        ratio = "" if self.ratio is None else f"{self.ratio:.2f}x"
        met = {None: "", True: "yes", False: "no"}[self.met]
        return f"| {self.measure} | {self.figure} | {self.beside} | {ratio} | {self.target} | {met} |"


def axes(points: int) -> dict[str, list[int]]:
    """A grid with this many points, and short axes. The first has ten values."""
    sizes = []
    while points % 10 == 0:
        sizes.append(10)
        points //= 10
    return {f"x{axis}": list(range(size)) for axis, size in enumerate([*sizes, points]) if size > 1}


def claim_folder() -> Path:
    """Only ./dev names the cluster's folder, so nothing here can reach a real cluster."""
    return Path(os.environ["CULTIVAR_CLUSTER"], "volumes", "checkpoints")


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """Beside the claim's folder, so that Ray writes its results to the same disk."""
    with tempfile.TemporaryDirectory(prefix="bench.", dir=CACHE) as scratch:
        yield Path(scratch)
