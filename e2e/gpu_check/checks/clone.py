"""A clone has its donor's weights, optimizer state and examples, and its own parameters."""

from pathlib import Path

import torch

from .. import tensors
from ..context import Context, Params, require
from ..models import MODELS
from ..trainer import Script, Trainer

# With one step an epoch, the clone's first gradient is the donor's next, whatever its learning rate.
JOB = {"train_examples": 64, "batch_size": 64, "eval_examples": 64, "epochs": 3, "seed": 1}
LR, FACTOR = 0.002, 3
TOLERANCE = 1e-3


def check(context: Context) -> None:
    errors = []
    with Trainer(context) as donors, Trainer(context) as clones:
        for model in MODELS:
            params = JOB | model | {"lr": LR}
            _, start, donor = donors.run(Script(params)).checkpoints
            (clone,) = clones.run(Script(params | {"lr": LR * FACTOR, "seed": 2}, start, iteration=2)).checkpoints
            errors.append(compare(model["model"], start, donor, clone))
            if model["model"] == "mlp":
                widen(clones, params, start)
    models = ", ".join(model["model"] for model in MODELS)
    context.note(f"{models}: the donor's step at {FACTOR} times its lr, error {max(errors):.1e}, limit {TOLERANCE:.0e}")


def compare(model: str, start: Path, donor: Path, clone: Path) -> float:
    before, donors, clones = map(tensors.state, (start, donor, clone))
    trained = {name.rpartition(".")[0] for name in tensors.optimizer_state(start)}
    # The optimizer's state, and buffers such as batch norm's.
    for name in before.keys() - trained:
        require(torch.equal(clones[name], donors[name]), f"{model}: the clone's {name} is not the donor's")
    moved = tensors.changes(before, donors)
    worst, name = tensors.worst_error(tensors.changes(before, clones), {it: FACTOR * moved[it] for it in trained})
    require(worst <= TOLERANCE, f"{model}: the clone's step in {name} is {worst:.1e} from {FACTOR} times the donor's")
    return worst


def widen(trainer: Trainer, params: Params, start: Path) -> None:
    wider = params | {"hidden": [2 * width for width in params["hidden"]], "lr": 0}
    donors, clones = tensors.weights(start), tensors.weights(trainer.run(Script(wider, start, 2)).checkpoints[-1])
    require(any(clones[name].shape != it.shape for name, it in donors.items()), "a wider clone has the donor's shape")
    for name, tensor in donors.items():
        overlap = clones[name][tuple(map(slice, tensor.shape))]
        require(torch.equal(overlap, tensor), f"a wider clone did not keep the donor's {name}")
