"""Reads a checkpoint's tensors, and compares them. PyTorch's wheel brings neither safetensors nor NumPy."""

import json
import math
from pathlib import Path

import torch
from torch import Tensor

from .context import require

Tensors = dict[str, Tensor]
TYPES = {"F32": torch.float32, "I64": torch.int64}


def read(path: Path) -> Tensors:
    content = bytearray(path.read_bytes())
    start = 8 + int.from_bytes(content[:8], "little")
    header = json.loads(content[8:start])
    header.pop("__metadata__", None)
    tensors = {}
    for name, entry in header.items():
        first, last = (start + offset for offset in entry["data_offsets"])
        tensors[name] = torch.frombuffer(content[first:last], dtype=TYPES[entry["dtype"]]).reshape(entry["shape"])
    return tensors


def weights(checkpoint: Path) -> Tensors:
    return read(checkpoint / "model.safetensors")


def optimizer_state(checkpoint: Path) -> Tensors:
    return read(checkpoint / "optimizer.safetensors")


def state(checkpoint: Path) -> Tensors:
    return weights(checkpoint) | optimizer_state(checkpoint)


def changes(before: Tensors, after: Tensors) -> Tensors:
    require(before.keys() == after.keys(), f"only one side has {sorted(before.keys() ^ after.keys())}")
    return {name: after[name].double() - before[name].double() for name in before}


def worst_error(found: Tensors, expected: Tensors) -> tuple[float, str]:
    """The largest relative error of a tensor, by its norm, and that tensor. What is no number counts as infinite."""
    errors = {name: ((found[name] - tensor).norm() / tensor.norm()).item() for name, tensor in expected.items()}
    return max((math.inf if math.isnan(error) else error, name) for name, error in errors.items())
