"""Repeats the trainer's runs in PyTorch, and prints the largest differences: reference.py DATA_DIR CASES_JSON."""

import json
import sys
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import nn


class Network(nn.Module):
    def __init__(self, channels, hidden, activation):
        super().__init__()
        depths = [1, *channels]
        widths = [depths[-1] * (28 >> len(channels)) ** 2, *hidden]
        self.conv = nn.ModuleList(nn.Conv2d(a, b, 3, padding=1) for a, b in zip(depths, channels))
        self.hidden = nn.ModuleList(nn.Linear(a, b) for a, b in zip(widths, hidden))
        self.output = nn.Linear(widths[-1], 10)
        self.activation = getattr(F, activation)

    def forward(self, pixels):
        x = (pixels.float() - 73) / 90
        for conv in self.conv:
            x = self.activation(F.max_pool2d(conv(x), 2))
        x = x.flatten(1)
        for layer in self.hidden:
            x = self.activation(layer(x))
        return self.output(x)


def read(folder, split):
    def elements(name, header):
        return torch.frombuffer(bytearray(Path(folder, name).read_bytes()[header:]), dtype=torch.uint8)

    images = elements(f"{split}-images-idx3-ubyte", 16).view(-1, 1, 28, 28)
    return images, elements(f"{split}-labels-idx1-ubyte", 8).long()


def load(params, checkpoint):
    network = Network(params.get("channels", []), params["hidden"], params["activation"])
    network.load_state_dict(load_file(f"{checkpoint}/model.safetensors"))
    return network


def difference(ours, theirs):
    assert ours.keys() == theirs.keys(), (ours.keys(), theirs.keys())
    return torch.stack([(ours[name] - theirs[name]).abs().max() for name in ours]).max().item()


def compare(folder, case):
    params = case["params"]
    images, labels = read(folder, "train")
    test_images, test_labels = read(folder, "t10k")
    cut = len(labels) - len(labels) // 12

    network = load(params, case["start"])
    rates = {name: params[name] for name in ("lr", "momentum", "weight_decay") if name in params}
    optimizer = {"sgd": torch.optim.SGD, "adamw": torch.optim.AdamW}[params["optimizer"]](network.parameters(), **rates)
    for _ in range(case["steps"]):
        optimizer.zero_grad()
        train_loss = F.cross_entropy(network(images[:cut]), labels[:cut])
        train_loss.backward()
        optimizer.step()
    state = {
        f"{name}.{key}": value for name, p in network.named_parameters() for key, value in optimizer.state[p].items()
    }

    trained = load(params, case["end"])
    logits = trained(images[cut:])
    metrics = {
        "train_loss": train_loss,
        "loss": F.cross_entropy(logits, labels[cut:]),
        "accuracy": (logits.argmax(1) == labels[cut:]).float().mean(),
        "test_accuracy": (trained(test_images).argmax(1) == test_labels).float().mean(),
    }
    return {
        "metrics": difference(metrics, case["metrics"]),
        "weights": difference(network.state_dict(), trained.state_dict()),
        "optimizer": difference(state, load_file(f"{case['end']}/optimizer.safetensors")),
    }


torch.set_num_threads(1)
print(json.dumps([compare(sys.argv[1], case) for case in json.loads(sys.argv[2])]))
