"""Times the trainer and trainer_pytorch.py on the same jobs, with one thread for each rank.

An epoch includes its evaluation. Its figure is that of the fastest but the first, which includes the start: whatever
else the machine does can only add to it.
"""

import argparse
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

SHARED = {"lr": 0.002, "schedule": "cosine", "seed": 1, "epochs": 5}
JOBS: dict[str, dict[str, Any]] = {
    "mlp": {"hidden": [256, 128], "train_examples": 32_000, "eval_examples": 5000},
    "convnet": {"hidden": [128], "channels": [16, 32], "train_examples": 9600, "eval_examples": 2000},
    "resnet": {"channels": [16, 32], "train_examples": 3200, "eval_examples": 2000, "lr": 0.02},
    "script": {"model": "convnet.pt", "train_examples": 9600, "eval_examples": 2000},
    "script-strided": {"model": "strided.pt", "train_examples": 19_200, "eval_examples": 2000},
    "table-mlp": {"model": "mlp", "data": "table.npz", "hidden": [128, 128]},
    "table-resnet": {"model": "resnet", "data": "table.npz", "hidden": [128]},
}
# Runs that differ only in their random numbers end up to a point apart.
ACCURACY_TOLERANCE = 0.02
REFERENCE = [sys.executable, "-s", str(Path(__file__).resolve().with_name("trainer_pytorch.py"))]


@dataclass
class Run:
    wall: float
    cpu: float
    accuracy: float


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def run(command: list[str], ranks: int) -> Run:
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    group = {"WORLD_SIZE": str(ranks), "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port), "GLOO_SOCKET_IFNAME": "lo"}
    environment = os.environ | group | {"OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}
    processes = [
        subprocess.Popen(command, env=environment | {"RANK": str(rank)}, stdout=subprocess.PIPE, text=True)
        for rank in range(ranks)
    ]
    try:
        marks = [
            (time.monotonic(), sum(cpu_seconds(process.pid) for process in processes), line)
            for line in processes[0].stdout or []
        ]
        if len(marks) != SHARED["epochs"] or any(process.wait() for process in processes):
            sys.exit(f"error: {' '.join(command)} failed")
    finally:
        for process in processes:
            process.kill()
    epochs = list(pairwise(marks))
    metrics = dict(pair.split("=") for pair in marks[-1][2].split()[2:])
    return Run(
        wall=min(after[0] - before[0] for before, after in epochs),
        cpu=min(after[1] - before[1] for before, after in epochs),
        # For a regression, the share of the variance that is explained.
        accuracy=float(metrics.get("test_accuracy") or 1 - float(metrics["test_loss"])),
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench trainer", description=__doc__)
    parser.add_argument("trainer", help=argparse.SUPPRESS)
    parser.add_argument("--models", nargs="+", choices=list(JOBS), default=list(JOBS))
    parser.add_argument("--ranks", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--batch-size", type=int, default=64, help="for each rank")
    parser.add_argument("--rounds", type=int, default=1, help="turns for each side, of which the fastest counts")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        subprocess.run([*REFERENCE, "--write-files"], check=True)
        compare(options)


def compare(options: argparse.Namespace) -> None:
    programs = [options.trainer], REFERENCE

    print("Each pair is the trainer's figure, then PyTorch's.\n")
    print("| Model | Ranks | Epoch, s | Speed-up | Epoch, CPU s | CPU ratio | Test accuracy or R² |")
    print("|---" * 7 + "|", flush=True)
    apart = []
    for model in options.models:
        for ranks in options.ranks:
            params = SHARED | {"model": model} | JOBS[model] | {"batch_size": options.batch_size * ranks}
            arguments = [f"{name}={json.dumps(value)}" for name, value in params.items()]
            rounds = [[run(program + arguments, ranks) for program in programs] for _ in range(max(options.rounds, 1))]
            ours, theirs = (min(runs, key=lambda run: run.wall) for runs in zip(*rounds, strict=True))
            print(
                f"| {model} | {ranks} | {ours.wall:.2f}, {theirs.wall:.2f} | {theirs.wall / ours.wall:.2f}x "
                f"| {ours.cpu:.2f}, {theirs.cpu:.2f} | {theirs.cpu / ours.cpu:.2f}x "
                f"| {ours.accuracy:.3f}, {theirs.accuracy:.3f} |",
                flush=True,
            )
            apart.append(abs(ours.accuracy - theirs.accuracy))
    if max(apart) > ACCURACY_TOLERANCE:
        sys.exit("error: the accuracies differ, so the two did not do the same job")


if __name__ == "__main__":
    main()
