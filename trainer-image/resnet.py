"""The trainer's `model: resnet` in PyTorch, to load its checkpoints into."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise

import torch.nn.functional as F
from torch import Tensor, nn

Activation = Callable[[Tensor], Tensor]
RELU = partial(F.relu, inplace=True)


def unit(images: bool, before: int, after: int, side: int = 3, stride: int = 1) -> nn.Module:
    if images:
        return nn.Sequential(nn.Conv2d(before, after, side, stride, side // 2, bias=False), nn.BatchNorm2d(after))
    return nn.Sequential(nn.Linear(before, after, bias=False), nn.BatchNorm1d(after))


class Block(nn.Module):
    def __init__(self, images: bool, before: int, after: int, stride: int, activation: Activation) -> None:
        super().__init__()
        self.first = unit(images, before, after, stride=stride)
        self.second = unit(images, after, after)
        self.shortcut = unit(images, before, after, 1, stride) if stride > 1 or before != after else nn.Identity()
        self.activation = activation

    def forward(self, x: Tensor) -> Tensor:
        out = self.second(self.activation(self.first(x)))
        out += self.shortcut(x)
        return self.activation(out)


class ResNet(nn.Module):
    """`shape` is one example's. `stages` is the parameter `channels` for images, and `hidden` for vectors."""

    def __init__(
        self,
        shape: Sequence[int],
        outputs: int,
        stages: Sequence[int],
        blocks: int = 1,
        hidden: Sequence[int] = (),
        activation: Activation = RELU,
    ) -> None:
        super().__init__()
        images = len(shape) > 1
        self.stem = unit(images, shape[0], stages[0])
        self.stages = nn.Sequential()
        for stage, (before, after) in enumerate(pairwise([stages[0], *stages])):
            first = Block(images, before, after, 2 if images and stage else 1, activation)
            rest = (Block(images, after, after, 1, activation) for _ in range(blocks - 1))
            self.stages.append(nn.Sequential(first, *rest))
        widths = [stages[-1], *hidden]
        self.hidden = nn.ModuleList(nn.Linear(before, after) for before, after in pairwise(widths))
        self.output = nn.Linear(widths[-1], outputs)
        self.activation = activation

    def forward(self, x: Tensor) -> Tensor:
        x = self.stages(self.activation(self.stem(x)))
        if x.dim() > 2:
            x = F.adaptive_avg_pool2d(x, 1).flatten(1)
        for layer in self.hidden:
            x = self.activation(layer(x))
        return self.output(x)
