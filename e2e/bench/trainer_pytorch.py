"""The trainer's job in PyTorch, as its tuning guide would have it: trainer_pytorch.py NAME=VALUE...

The data is in memory and standardised once, with no DataLoader. AdamW is fused, convolutions run channels-last, the
gradients are views of DDP's buckets, and nothing is read back within an epoch.

With --write-files it writes the table and the TorchScript modules that some jobs use.
"""

import gzip
import json
import math
import os
import sys
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import Tensor, nn

sys.path.append(str(Path(__file__).parents[2] / "trainer-image"))
from resnet import ResNet

DATA = Path("/usr/share/datasets/fashion-mnist")
EVALUATION_BATCH = 250
CONVNET = {"model": "convnet", "channels": [16, 32], "hidden": [128]}
# The second has no pooling, which the trainer has a kernel of its own for.
SCRIPTS: dict[str, dict[str, Any]] = {"convnet.pt": CONVNET, "strided.pt": CONVNET | {"strided": True}}


def read(split: str) -> tuple[Tensor, Tensor]:
    def elements(name: str, header: int) -> Tensor:
        unpacked = gzip.decompress((DATA / f"{split}-{name}-ubyte.gz").read_bytes())
        return torch.frombuffer(bytearray(unpacked[header:]), dtype=torch.uint8)

    images = elements("images-idx3", 16).view(-1, 1, 28, 28).float().sub_(73).div_(90)
    return images, elements("labels-idx1", 8).long()


def read_table(file: str) -> list[tuple[Tensor, Tensor]]:
    arrays = {name: torch.tensor(values) for name, values in np.load(file).items()}

    def scaled(letter: str, part: str) -> Tensor:
        return (arrays[letter + part] - arrays[letter].mean(0)) / arrays[letter].std(0)

    return [(scaled("x", part), scaled("y", part)) for part in ("", "_val", "_test")]


def write_files() -> None:
    """The table is Friedman's first regression problem, with 27 features that play no part."""
    random = np.random.default_rng(1)
    arrays: dict[str, Any] = {}
    for part, rows in [("", 64_000), ("_val", 5000), ("_test", 5000)]:
        x = random.random((rows, 32), np.float32)
        y = 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2 + 10 * x[:, 3] + 5 * x[:, 4]
        arrays |= {f"x{part}": x, f"y{part}": (y + random.standard_normal(rows, np.float32))[:, None]}
    np.savez("table.npz", allow_pickle=False, **arrays)
    for file, design in SCRIPTS.items():
        torch.manual_seed(1)
        torch.jit.script(build(design, [1, 28, 28], 10)).save(file)


def plain(shape: list[int], outputs: int, channels: list[int], hidden: list[int], strided: bool) -> nn.Module:
    depths = [shape[0], *channels]
    widths = [depths[-1] * math.prod(side >> len(channels) for side in shape[1:]), *hidden]
    layers: list[nn.Module] = []
    for before, after in pairwise(depths):
        convolution = nn.Conv2d(before, after, 3, stride=2 if strided else 1, padding=1)
        layers += [convolution, *([] if strided else [nn.MaxPool2d(2)]), nn.ReLU(inplace=True)]
    # In front of the last activation, where the trainer has it too.
    layers.insert(-1, nn.Flatten())
    for before, after in pairwise(widths):
        layers += [nn.Linear(before, after), nn.ReLU(inplace=True)]
    layers.append(nn.Linear(widths[-1], outputs))
    return nn.Sequential(*layers)


def build(params: dict[str, Any], shape: list[int], outputs: int) -> nn.Module:
    if params["model"] == "resnet":
        model = ResNet(shape, outputs, params.get("channels") or params["hidden"])
    else:
        model = plain(shape, outputs, params.get("channels", []), params["hidden"], "strided" in params)
    # As tch does, so that the accuracies can be compared.
    for layer in model.modules():
        if isinstance(layer, nn.Conv2d | nn.Linear):
            nn.init.kaiming_uniform_(layer.weight, nonlinearity="relu")
        if isinstance(layer, nn.Conv2d) and layer.bias is not None:
            nn.init.zeros_(layer.bias)
    return model.to(memory_format=torch.channels_last)


@torch.inference_mode()
def evaluate(model: nn.Module, images: Tensor, labels: Tensor, rank: int, ranks: int) -> list[float]:
    """The accuracy and the loss."""
    sums = torch.zeros(2, dtype=torch.float64)
    mine = (tensor.tensor_split(ranks)[rank].split(EVALUATION_BATCH) for tensor in (images, labels))
    for inputs, targets in zip(*mine, strict=True):
        logits = model(inputs)
        sums[0] += (logits.argmax(1) == targets).sum()
        sums[1] += F.cross_entropy(logits, targets, reduction="sum")
    if ranks > 1:
        dist.all_reduce(sums)
    return (sums / len(labels)).tolist()


@torch.inference_mode()
def errors(model: nn.Module, inputs: Tensor, targets: Tensor, rank: int, ranks: int) -> list[float]:
    """The mean, the mean square and the largest."""
    mine = (tensor.tensor_split(ranks)[rank].split(EVALUATION_BATCH) for tensor in (inputs, targets))
    found = torch.cat([model(x) - y for x, y in zip(*mine, strict=True)]).abs()
    sums, largest = torch.stack([found.sum(), found.square().sum()]), found.max()
    if ranks > 1:
        dist.all_reduce(sums)
        dist.all_reduce(largest, dist.ReduceOp.MAX)
    return [*(sums / len(targets)).tolist(), largest.item()]


def main() -> None:
    params = {name: json.loads(value) for name, value in (argument.split("=") for argument in sys.argv[1:])}
    rank, ranks = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    torch.set_flush_denormal(True)
    torch.manual_seed(params["seed"])

    is_table = "data" in params
    if is_table:
        (images, labels), *splits = read_table(params["data"])
        examples, splits = len(labels), [(images, labels), *splits]
    else:
        (images, labels), test = read("train"), read("t10k")
        cut, examples, limit = 55_000, params["train_examples"], params["eval_examples"]
        splits = [(images[cut:][:limit], labels[cut:][:limit]), (test[0][:limit], test[1][:limit])]
    criterion = F.mse_loss if is_table else F.cross_entropy

    design = SCRIPTS.get(params["model"], params)
    network = model = build(design, list(images.shape[1:]), 1 if is_table else 10)
    if ranks > 1:
        dist.init_process_group("gloo")
        model = nn.parallel.DistributedDataParallel(network, gradient_as_bucket_view=True, broadcast_buffers=False)
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0, fused=True)

    batch_size, epochs = params["batch_size"], params["epochs"]
    steps = examples // batch_size
    for epoch in range(epochs):
        order = torch.randperm(examples, generator=torch.Generator().manual_seed(params["seed"] * epochs + epoch))
        loss_sum = torch.zeros(())
        for step, indices in enumerate(order[: steps * batch_size].view(steps, ranks, -1)[:, rank]):
            done = (epoch + step / steps) / epochs
            optimizer.param_groups[0]["lr"] = params["lr"] * (1 + math.cos(math.pi * done)) / 2
            optimizer.zero_grad()
            loss = criterion(model(images.index_select(0, indices)), labels.index_select(0, indices))
            loss.backward()
            optimizer.step()
            loss_sum += loss.detach()
        network.eval()
        found = [(errors if is_table else evaluate)(network, *split, rank, ranks) for split in splits]
        network.train()
        if rank == 0:
            metrics = f"test_loss={found[-1][1]:.4f}" if is_table else f"test_accuracy={found[-1][0]:.4f}"
            print(f"epoch {epoch + 1}: {metrics} train_loss={loss_sum / steps:.4f}", flush=True)
    if ranks > 1:
        dist.barrier()
        dist.destroy_process_group()


if __name__ == "__main__":
    write_files() if sys.argv[1:] == ["--write-files"] else main()
