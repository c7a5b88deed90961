"""A process that is given one trial after another doesn't grow, and computes in the last what it did in the first."""

import os
from pathlib import Path

from ..context import Context, Params, require
from ..trainer import Script, Trainer, require_identical

TRIALS = 50
JOB = {"train_examples": 128, "batch_size": 64, "eval_examples": 64, "epochs": 1, "seed": 1}
# They take turns. Their weights come to 12 MiB, so keeping even those alone would soon be over the limit.
SHAPES: list[Params] = [
    {"hidden": [1024], "precision": "float32"},
    {"hidden": [512, 512], "precision": "bfloat16", "dropout": 0.1},
    {"hidden": [768], "optimizer": "sgd"},
    {"model": "convnet", "channels": [8, 16], "hidden": [512], "precision": "float32"},
    {"model": "convnet", "channels": [16], "hidden": [256], "precision": "bfloat16"},
]
# By the end of the second round, every kernel and workspace has been loaded.
SETTLED = 2 * len(SHAPES)
GROWTH_LIMIT_MIB = 32


def gpu_mib() -> float:
    """Of the whole GPU: in a container, the driver can't tell which process has what."""
    import torch

    free, total = torch.cuda.mem_get_info(0)
    return (total - free) / 2**20


def resident_mib(pid: int) -> float:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20


def check(context: Context) -> None:
    others = gpu_mib() if context.on_gpu else 0
    used, checkpoints = [], []
    with Trainer(context) as trainer:
        for trial in range(TRIALS):
            is_compared = not len(SHAPES) <= trial < TRIALS - len(SHAPES)
            checkpoints += trainer.run(Script(JOB | SHAPES[trial % len(SHAPES)], saves=is_compared)).checkpoints
            used.append(gpu_mib() - others if context.on_gpu else resident_mib(trainer.pid))
    print("MiB after each trial:", *(f"{mib:.0f}" for mib in used))

    early, late = max(used[SETTLED - len(SHAPES) : SETTLED]), max(used[-len(SHAPES) :])
    context.note(
        f"{early:.0f} MiB {'on the GPU' if context.on_gpu else 'resident'} after {SETTLED} trials, "
        f"{late:.0f} after {TRIALS}; may grow by {GROWTH_LIMIT_MIB}"
    )
    require(min(used) > 0, "the trainer's memory doesn't show: does something else use this GPU?")
    require(late - early <= GROWTH_LIMIT_MIB, f"the memory grew by {late - early:.0f} MiB")
    for first, last in zip(checkpoints[: len(SHAPES)], checkpoints[len(SHAPES) :], strict=True):
        require_identical(first, last, "a late trial ends differently from an early one with its parameters")
