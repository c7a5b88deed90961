"""Finds out whether this machine can run the checks, and on what, and unpacks the programs."""

import gzip
import importlib.util
import json
import os
import platform
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import processes

PROGRAMS = "cultivar-trainer", "kubectl-cultivar"
# The first import reads gigabytes, perhaps from a cold disk.
PROBE_SECONDS = 90


class Unfit(Exception):
    """No check can run here."""


@dataclass
class Machine:
    build: dict[str, str]
    python: str
    torch: str
    glibc: str
    # The folders of PyTorch's libraries and of NVIDIA's.
    libraries: list[str]
    # Those that PyTorch can use.
    gpus: list[str]
    has_bfloat16: bool
    why_no_gpu: str
    gpu_is_unusable: bool

    def variables(self, programs: Path) -> dict[str, str]:
        """The programs' environment. The rest of the library path stays, because the driver may be on it."""
        path = [str(programs), *self.libraries, os.environ.get("LD_LIBRARY_PATH")]
        # This shell may itself be a rank of something.
        foreign = "CULTIVAR_", "RANK", "LOCAL_RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE", "MASTER_"
        return {name: value for name, value in os.environ.items() if not name.startswith(foreign)} | {
            "LD_LIBRARY_PATH": ":".join(filter(None, path)),
            "OMP_NUM_THREADS": "1",
            "GLOO_SOCKET_IFNAME": "lo",
            "NCCL_SOCKET_IFNAME": "lo",
            "NCCL_DEBUG": os.environ.get("NCCL_DEBUG", "WARN"),
            "AWS_EC2_METADATA_DISABLED": "true",
        }


def prepare(folder: Path, work: Path) -> Machine:
    if not (folder / "build.json").exists():
        raise Unfit(f"{folder} has no programs: run the folder that ./dev gpu-check writes")
    build = json.loads((folder / "build.json").read_text())
    glibc = check_system(build["glibc"])
    found = probe(build, work)
    gpus = found.get("gpus", [])
    why, unusable = ("", False) if gpus else explain(found["error"], work)
    machine = Machine(
        build=build,
        python=platform.python_version(),
        torch=found["torch"],
        glibc=glibc,
        libraries=found["libraries"],
        gpus=gpus,
        has_bfloat16=found.get("has_bfloat16", False),
        why_no_gpu=why,
        gpu_is_unusable=unusable,
    )
    unpack(folder / "programs", work / "programs", machine)
    return machine


def numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".")[:2]]


def check_system(needed: str) -> str:
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        raise Unfit(f"the programs are for Linux on x86_64, and this is {platform.system()} on {platform.machine()}")
    name, version = platform.libc_ver()
    if name != "glibc" or numbers(version) < numbers(needed):
        present = version if name == "glibc" else "another C library"
        raise Unfit(f"the programs need glibc {needed} or later, and this machine has {present}")
    return version


def probe(build: dict[str, str], work: Path) -> dict[str, Any]:
    needed = f"the programs need PyTorch {build['torch']} for CUDA {build['cuda']}, from PyPI"
    advice = f"Install torch=={build['torch']}.0, or set PYTHON to a Python that has it"
    package = importlib.util.find_spec("torch")
    if not package or not package.cached:
        raise Unfit(f"{needed}, and {sys.executable} has no PyTorch. {advice}")
    if not Path(package.cached).exists():
        # It was installed without bytecode, which each check would then spend seconds on.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ.setdefault("PYTHONPYCACHEPREFIX", str(work / "bytecode"))
    code, printed, errors = processes.capture([sys.executable, "-m", "gpu_check.probe"], PROBE_SECONDS, work)
    if code is None:
        raise Unfit(f"PyTorch did not load and find out about the GPU within {PROBE_SECONDS} s")
    if code:
        raise Unfit(f"{needed}, and that of {sys.executable} can't be loaded: {processes.cause(errors)}")
    found = json.loads(printed.splitlines()[-1])
    if not found["torch"].startswith(f"{build['torch']}.") or found["cuda"] != build["cuda"]:
        kind = f"CUDA {found['cuda']}" if found["cuda"] else "no CUDA"
        raise Unfit(f"{needed}, and {sys.executable} has {found['torch']} with {kind}. {advice}")
    return found


def explain(error: str, work: Path) -> tuple[str, bool]:
    """Why PyTorch has no GPU, and whether that is a fault."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return "CUDA_VISIBLE_DEVICES hides any that there is", False
    if sign := sign_of_gpu(work):
        return f"{sign}, but PyTorch can't use it: {error}", True
    return "this machine has none", False


def sign_of_gpu(work: Path) -> str | None:
    if shutil.which("nvidia-smi"):
        _, printed, _ = processes.capture(["nvidia-smi", "-L"], 10, work)
        if printed.startswith("GPU "):
            return "nvidia-smi lists a GPU"
    if node := next(Path("/dev").glob("nvidia[0-9]*"), None):
        return f"there is {node}"
    # With no driver, only the bus shows it: NVIDIA's number, and the class of display controllers.
    for vendor in Path("/sys/bus/pci/devices").glob("*/vendor"):
        if vendor.read_text().strip() == "0x10de" and vendor.with_name("class").read_text().startswith("0x03"):
            return f"an NVIDIA GPU is at PCI address {vendor.parent.name}"
    return None


def unpack(archives: Path, programs: Path, machine: Machine) -> None:
    programs.mkdir()
    for archive in archives.glob("*.gz"):
        with gzip.open(archive) as source, open(programs / archive.stem, "wb") as target:
            shutil.copyfileobj(source, target)
        (programs / archive.stem).chmod(0o755)
    for name in PROGRAMS:
        try:
            code, _, errors = processes.capture(
                [str(programs / name), "--help"], 20, programs.parent, machine.variables(programs)
            )
        except PermissionError as error:
            raise Unfit(f"no program may run from {programs}: set TMPDIR to another folder") from error
        if code != 0:
            # The loader names what is missing, such as a newer libstdc++.
            raise Unfit(f"{name} doesn't start on this machine: {processes.cause(errors)}")
