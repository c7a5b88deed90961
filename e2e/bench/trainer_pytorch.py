"""The trainer's job in PyTorch, as its tuning guide would have it: trainer_pytorch.py NAME=VALUE...

The data is in memory and standardised once, with no DataLoader. AdamW is fused, convolutions run channels-last, the
gradients are views of DDP's buckets, and nothing is read back within an epoch.
"""

import gzip
import json
import math
import os
import sys
from itertools import pairwise
from pathlib import Path

import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import Tensor, nn

DATA = Path("/usr/share/datasets/fashion-mnist")
EVALUATION_BATCH = 250


def read(split: str) -> tuple[Tensor, Tensor]:
    def elements(name: str, header: int) -> Tensor:
        unpacked = gzip.decompress((DATA / f"{split}-{name}-ubyte.gz").read_bytes())
        return torch.frombuffer(bytearray(unpacked[header:]), dtype=torch.uint8)

    images = elements("images-idx3", 16).view(-1, 1, 28, 28).float().sub_(73).div_(90)
    return images, elements("labels-idx1", 8).long()


def build(channels: list[int], hidden: list[int]) -> nn.Module:
    depths = [1, *channels]
    widths = [depths[-1] * (28 >> len(channels)) ** 2, *hidden]
    layers: list[nn.Module] = []
    for before, after in pairwise(depths):
        layers += [nn.Conv2d(before, after, 3, padding=1), nn.MaxPool2d(2), nn.ReLU(inplace=True)]
    # In front of the last activation, where the trainer has it too.
    layers.insert(-1, nn.Flatten())
    for before, after in pairwise(widths):
        layers += [nn.Linear(before, after), nn.ReLU(inplace=True)]
    layers.append(nn.Linear(widths[-1], 10))
    # As tch does, so that the accuracies can be compared.
    for layer in layers:
        if isinstance(layer, nn.Conv2d | nn.Linear):
            nn.init.kaiming_uniform_(layer.weight, nonlinearity="relu")
        if isinstance(layer, nn.Conv2d):
            nn.init.zeros_(layer.bias)
    return nn.Sequential(*layers).to(memory_format=torch.channels_last)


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


def main() -> None:
    params = {name: json.loads(value) for name, value in (argument.split("=") for argument in sys.argv[1:])}
    rank, ranks = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    torch.set_flush_denormal(True)
    torch.manual_seed(params["seed"])

    (images, labels), test = read("train"), read("t10k")
    cut, examples, limit = 55_000, params["train_examples"], params["eval_examples"]
    splits = [(images[cut:][:limit], labels[cut:][:limit]), (test[0][:limit], test[1][:limit])]

    network = model = build(params.get("channels", []), params["hidden"])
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
            loss = F.cross_entropy(model(images.index_select(0, indices)), labels.index_select(0, indices))
            loss.backward()
            optimizer.step()
            loss_sum += loss.detach()
        (accuracy, validation_loss), (test_accuracy, _) = (evaluate(network, *split, rank, ranks) for split in splits)
        if rank == 0:
            metrics = f"accuracy={accuracy:.4f} loss={validation_loss:.4f} test_accuracy={test_accuracy:.4f}"
            print(f"epoch {epoch + 1}: {metrics} train_loss={loss_sum / steps:.4f}", flush=True)
    if ranks > 1:
        dist.barrier()
        dist.destroy_process_group()


if __name__ == "__main__":
    main()
