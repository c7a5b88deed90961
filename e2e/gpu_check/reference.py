"""Repeats the last step of a run in PyTorch, from the checkpoint before it, and compares the two."""

from pathlib import Path

import torch

from . import tensors
from .context import Context, Params, require
from .network import Network, autocast, examples
from .tensors import Tensors
from .trainer import Run

# An epoch is one step over all examples, so their order doesn't matter. The third is compared, because AdamW's first
# moves by the gradient's sign, which rounding can flip. The same goes for ReLU's slope, hence GELU.
ONE_STEP = {"train_examples": 128, "batch_size": 128, "eval_examples": 64, "epochs": 3, "activation": "gelu", "seed": 1}
MLP = {"model": "mlp", "hidden": [96, 48]}
CONVNET = {"model": "convnet", "channels": [8, 16], "hidden": [48]}
ADAMW = {"optimizer": "adamw", "lr": 0.002, "weight_decay": 0.1}
SGD = {"optimizer": "sgd", "lr": 0.02, "momentum": 0.8, "weight_decay": 0.01}
# Rounding can also change which of two near pixels a pooling takes. One such change costs up to 6e-3.
TOLERANCES = {
    ("mlp", "float32"): 1e-4,
    ("convnet", "float32"): 2e-2,
    ("mlp", "bfloat16"): 2e-2,
    ("convnet", "bfloat16"): 8e-2,
}


def step(context: Context, params: Params, checkpoint: Path) -> tuple[Tensors, float]:
    """The weights and the optimizer's state after one step, and its loss."""
    # As in the trainer, so that both are given the same kernels.
    torch.backends.cudnn.deterministic = True
    network = Network(params)
    network.load_state_dict(tensors.weights(checkpoint))
    network.to(context.device)
    rates = {name: params[name] for name in ("lr", "momentum", "weight_decay") if name in params}
    optimizer = {"sgd": torch.optim.SGD, "adamw": torch.optim.AdamW}[params["optimizer"]](network.parameters(), **rates)
    parameters = dict(network.named_parameters())
    for name, tensor in tensors.optimizer_state(checkpoint).items():
        owner, _, key = name.rpartition(".")
        # An optimizer that is not fused counts its steps on the CPU.
        optimizer.state[parameters[owner]][key] = tensor.to("cpu" if key == "step" else context.device, copy=True)

    with autocast(context, params["precision"]):
        loss = network(*examples(context, params["train_examples"]))
    loss.backward()
    optimizer.step()
    after = {f"{name}.{key}": it for name, owner in parameters.items() for key, it in optimizer.state[owner].items()}
    return {name: tensor.detach().cpu() for name, tensor in (parameters | after).items()}, loss.item()


def error(context: Context, params: Params, run: Run) -> tuple[float, str]:
    """The worst relative error, and where it is: in the loss, or in what the step changed in a tensor."""
    before, ours = map(tensors.state, run.checkpoints[-2:])
    theirs, loss = step(context, params, run.checkpoints[-2])
    found = tensors.changes(before, ours) | {"the loss": torch.tensor(float(run.metrics[-1]["train_loss"]))}
    return tensors.worst_error(found, tensors.changes(before, theirs) | {"the loss": torch.tensor(loss)})


def require_same_step(context: Context, params: Params, run: Run) -> float:
    (worst, where), limit = error(context, params, run), TOLERANCES[params["model"], params["precision"]]
    context.note(f"{params['model']} with {params['optimizer']}: error {worst:.1e}, limit {limit:.0e}")
    require(worst <= limit, f"the step differs from PyTorch's, most of all in {where}")
    return worst
