"""A step of the trainer changes the weights and the optimizer's state as one of PyTorch's does."""

from itertools import product

from .. import reference
from ..context import Context, require
from ..reference import ADAMW, CONVNET, MLP, ONE_STEP, SGD
from ..trainer import Script, Trainer


def compare(context: Context, precision: str, other: str) -> None:
    with Trainer(context) as trainer:
        for model, optimizer in product([MLP, CONVNET], [ADAMW, SGD]):
            params = ONE_STEP | model | optimizer | {"precision": precision}
            run = trainer.run(Script(params))
            error = reference.require_same_step(context, params, run)
            # The tolerance of bfloat16 would also let a step in float32 through.
            contrast, _ = reference.error(context, params | {"precision": other}, run)
            require(error < contrast, f"the step is nearer to PyTorch's in {other}: {contrast:.1e}")


def in_float32(context: Context) -> None:
    compare(context, "float32", "bfloat16")


def in_bfloat16(context: Context) -> None:
    compare(context, "bfloat16", "float32")
