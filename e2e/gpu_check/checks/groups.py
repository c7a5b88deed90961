"""Ranks form a group with the right backend, and together make the step that PyTorch makes alone."""

from pathlib import Path

from .. import reference
from ..context import Context, require
from ..reference import ADAMW, CONVNET, MLP, ONE_STEP, SGD
from ..trainer import Script, Trainer


def train_together(context: Context, local_ranks: tuple[int, ...], backend: str) -> None:
    shared = ONE_STEP | {"precision": "float32"} | ({"distributed": True} if len(local_ranks) == 1 else {})
    with Trainer(context, local_ranks) as trainer:
        # The second trial frees the first one's group, and forms another in the same processes.
        for params in shared | MLP | ADAMW, shared | CONVNET | SGD:
            run = trainer.run(Script(params))
            if context.on_gpu:
                require(f", with {backend}" in run.stderr, f"the trainer did not say that it uses {backend}")
            else:
                threads = [path.read_text() for path in Path(f"/proc/{trainer.pid}/task").glob("*/comm")]
                require(any("gloo" in name for name in threads), "the trainer has no thread of Gloo's")
            reference.require_same_step(context, params, run)
    context.note(f"each in a new {backend if context.on_gpu else 'Gloo'} group of {len(local_ranks)}")


def nccl(context: Context) -> None:
    # NCCL refuses two ranks on one GPU.
    train_together(context, (0, 1) if len(context.machine.gpus) > 1 else (0,), "Nccl")


def shared_gpu(context: Context) -> None:
    train_together(context, (0, 0), "Gloo")
