"""The trainer's MLP and convnet in PyTorch, under the names that its checkpoints use."""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from . import dataset
from .context import Context, Params


class Network(nn.Module):
    def __init__(self, params: Params) -> None:
        super().__init__()
        depths = [1, *params.get("channels", [])]
        widths = [depths[-1] * (dataset.SIDE >> (len(depths) - 1)) ** 2, *params["hidden"]]
        self.conv = nn.ModuleList(nn.Conv2d(before, after, 3, padding=1) for before, after in pairwise(depths))
        self.hidden = nn.ModuleList(nn.Linear(before, after) for before, after in pairwise(widths))
        self.output = nn.Linear(widths[-1], dataset.CLASSES)
        self.activation = getattr(F, params.get("activation", "relu"))

    def forward(self, images: Tensor, labels: Tensor) -> Tensor:
        """The mean loss."""
        x = images
        for conv in self.conv:
            x = self.activation(F.max_pool2d(conv(x), 2))
        x = x.flatten(1)
        for layer in self.hidden:
            x = self.activation(layer(x))
        return F.cross_entropy(self.output(x), labels)


def examples(context: Context, count: int) -> tuple[Tensor, Tensor]:
    """On the device, standardised, and with the channel last in memory, as the trainer has them."""
    pixels, labels = (
        torch.frombuffer(content, dtype=torch.uint8).to(context.device)
        for content in dataset.read_training(context.data, count)
    )
    images = pixels.view(-1, dataset.SIDE, dataset.SIDE, 1).float().sub_(73).div_(90)
    return images.permute(0, 3, 1, 2), labels.long()


def autocast(context: Context, precision: str) -> torch.autocast:
    return torch.autocast(context.device, torch.bfloat16, enabled=precision == "bfloat16")
