"""Steps a second of the trainer and of the same job in PyTorch, written as its tuning guide would have it.

PyTorch has the data on the device, fused AdamW, channels-last convolutions and cuDNN's benchmark, and reads nothing
back within an epoch. Each side's figure is that of its fastest epoch but the first. The trainer's epoch includes a
small evaluation and its report, and PyTorch's has neither.
"""

import os
import shutil
import sysconfig
import time
from itertools import pairwise
from pathlib import Path

import torch

from ..context import CannotRun, Context, Params, require
from ..network import Network, autocast, examples
from ..trainer import Script, Trainer

TARGET = 2
MLP: Params = {"model": "mlp", "hidden": [256, 128]}
CONVNET: Params = {"model": "convnet", "channels": [16, 32], "hidden": [128]}
# A guess has 2.3. A side that stays above this has not done the job that is timed.
LEARNT_LOSS = 1.0


def job(context: Context, model: Params) -> Params:
    steps, batch, epochs = (200, 128, 5) if context.on_gpu else (50, 32, 3)
    sizes = {"train_examples": steps * batch, "batch_size": batch, "eval_examples": 1, "epochs": epochs}
    return model | sizes | {"lr": 0.002, "seed": 1}


def rate(params: Params, ends: list[float], loss: float, side: str) -> float:
    require(loss < LEARNT_LOSS, f"{params['model']}: {side} did not learn, and ends with a loss of {loss:.2f}")
    return params["train_examples"] // params["batch_size"] / min(after - before for before, after in pairwise(ends))


def time_pytorch(context: Context, params: Params, compiled: bool) -> float:
    torch.manual_seed(params["seed"])
    torch.set_flush_denormal(True)
    torch.backends.cudnn.benchmark = True
    images, labels = examples(context, params["train_examples"])
    network = Network(params).to(context.device, memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(network.parameters(), params["lr"], weight_decay=0, fused=True)
    # That mode replays CUDA graphs, which is what a small model gains most from.
    forward = torch.compile(network, mode="reduce-overhead", fullgraph=True, dynamic=False) if compiled else network
    ends = []
    for _ in range(params["epochs"]):
        batches = torch.randperm(len(labels), device=context.device).view(-1, params["batch_size"])
        total = torch.zeros((), device=context.device)
        for indices in batches:
            if compiled:
                torch.compiler.cudagraph_mark_step_begin()
            optimizer.zero_grad()
            with autocast(context, context.precision):
                loss = forward(images[indices], labels[indices])
            loss.backward()
            optimizer.step()
            total += loss.detach()
        # This waits for the GPU.
        mean = total.item() / len(batches)
        ends.append(time.perf_counter())
    return rate(params, ends, mean, "PyTorch")


def compare(context: Context, models: list[Params], compiled: bool) -> None:
    jobs = [job(context, model) for model in models]
    # First, while no compiler is at work.
    with Trainer(context) as trainer:
        runs = [trainer.run(Script(params, saves=False)) for params in jobs]
    for params, run in zip(jobs, runs, strict=True):
        ours = rate(params, run.times, float(run.metrics[-1]["train_loss"]), "the trainer")
        theirs = time_pytorch(context, params, compiled)
        target = "" if compiled else f", target {TARGET}x on a GPU"
        context.note(
            f"{params['model']} in {context.precision}: {ours:.0f} steps/s, PyTorch {theirs:.0f}: "
            f"{ours / theirs:.2f}x{target}"
        )


def beside_eager(context: Context) -> None:
    compare(context, [MLP, CONVNET], compiled=False)


def beside_compiled(context: Context) -> None:
    # Triton builds its launchers in C, and the CPU's kernels are C++.
    variable, compilers = ("CC", ["gcc", "clang"]) if context.on_gpu else ("CXX", ["g++"])
    if not (os.environ.get(variable) or any(map(shutil.which, compilers))):
        raise CannotRun(f"torch.compile needs {compilers[0]}")
    if not Path(sysconfig.get_path("include"), "Python.h").exists():
        raise CannotRun("torch.compile needs Python's headers")
    os.environ.setdefault("TRITON_CACHE_DIR", str(context.folder / "triton"))
    # A CPU takes long to compile for, and a second model would run no other code.
    compare(context, [MLP, CONVNET] if context.on_gpu else [MLP], compiled=True)
