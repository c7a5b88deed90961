"""Repeats runs on a file of arrays in PyTorch, and prints the largest differences: recipes.py CASES_JSON."""

import json
import math
import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from modules import Tangled
from safetensors.torch import load_file
from torch import nn
from torch.optim import lr_scheduler

sys.path.append(str(Path(__file__).parents[2]))
from resnet import ResNet


class Mlp(nn.Module):
    def __init__(self, widths, dropouts, activation):
        super().__init__()
        self.hidden = nn.ModuleList(nn.Linear(a, b) for a, b in pairwise(widths[:-1]))
        self.output = nn.Linear(*widths[-2:])
        self.dropouts, self.activation = dropouts, activation

    def forward(self, x):
        for layer, dropout in zip(self.hidden, self.dropouts, strict=True):
            x = F.dropout(self.activation(layer(x)), dropout, self.training)
        return self.output(x)


def load(params, shape, outputs, checkpoint):
    activation, hidden = getattr(F, params.get("activation", "relu")), params.get("hidden", [])
    if params.get("model") == "resnet":
        stages, head = (params["channels"], hidden) if len(shape) > 1 else (hidden, [])
        model = ResNet(shape, outputs, stages, params.get("blocks", 1), head, activation)
    elif "model" in params:
        model = Tangled()
    else:
        model = Mlp([*shape, *hidden, outputs], params.get("dropout", [0] * len(hidden)), activation)
    model.load_state_dict(load_file(f"{checkpoint}/model.safetensors"))
    return model


def difference(ours, theirs):
    assert ours.keys() == theirs.keys(), (ours.keys(), theirs.keys())
    each = [(torch.as_tensor(ours[key]), torch.as_tensor(theirs[key])) for key in ours]
    return torch.stack([((a - b).abs() / a.abs().clamp_min(1)).max() for a, b in each]).max().item()


def standardiser(values):
    others = [axis for axis in range(values.dim()) if axis != 1]
    # PyTorch's own makes one pass, which loses digits where the mean is large.
    return [torch.tensor(it(values.numpy(), tuple(others), keepdims=True)) for it in (np.mean, np.std)]


def train(model, params, case, loss_of):
    if params.get("optimizer") == "sgd":
        optimizer = torch.optim.SGD(model.parameters(), params["lr"], 0.9)
    else:
        betas = params.get("beta1", 0.9), params.get("beta2", 0.999)
        optimizer = torch.optim.AdamW(model.parameters(), params["lr"], betas, weight_decay=0)
    each, schedulers = case["stepsPerIteration"], []
    if warmup := params.get("warmup_steps"):
        schedulers.append(lr_scheduler.LinearLR(optimizer, 1 / warmup, total_iters=warmup - 1))
    if params.get("schedule") == "step":
        schedulers.append(lr_scheduler.StepLR(optimizer, params["decay_every"] * each, params["decay_factor"]))
    if params.get("schedule") == "cosine":
        schedulers.append(lr_scheduler.CosineAnnealingLR(optimizer, params["max_steps"]))
    losses = []
    for rows in torch.tensor(case["steps"]):
        optimizer.zero_grad()
        batches = rows.split(params["batch_size"])
        losses.append(0)
        for batch in batches:
            loss = loss_of(batch) / len(batches)
            loss.backward()
            losses[-1] += loss.item()
        nn.utils.clip_grad_norm_(model.parameters(), params.get("gradient_clip", math.inf))
        optimizer.step()
        for scheduler in schedulers:
            scheduler.step()
    return float(np.mean(losses[(len(losses) - 1) // each * each :]))


def compare(case):
    params = case["params"]
    arrays = {name.replace("_valid", "_val"): torch.tensor(it) for name, it in np.load(params["data"]).items()}
    is_regression = arrays["y"].is_floating_point()
    mean, deviation = standardiser(arrays["x"].double())
    centre, unit = standardiser(arrays["y"]) if is_regression else (None, None)
    shape, outputs = arrays["x"].shape[1:], unit.numel() if is_regression else 3

    def inputs(part):
        return ((arrays[f"x{part}"].double() - mean) / deviation).float()

    def loss_of(rows):
        if is_regression:
            return F.mse_loss(model(inputs("")[rows]), ((arrays["y"][rows] - centre) / unit).float())
        smoothing = params.get("label_smoothing", 0)
        return F.cross_entropy(model(inputs("")[rows]), arrays["y"][rows], label_smoothing=smoothing)

    model = load(params, shape, outputs, case["start"])
    metrics = {"train_loss": train(model, params, case, loss_of)}
    trained = load(params, shape, outputs, case["end"]).eval().requires_grad_(False)
    saved = json.loads(Path(case["end"], "preprocessing.json").read_text())
    scaling = {"inputs": (mean, deviation)}
    if is_regression:
        scaling["targets"] = (centre, unit)
        for prefix, part in [("", "_val"), ("train_", ""), ("test_", "_test")]:
            errors = (trained(inputs(part)) * unit + centre - arrays[f"y{part}"]).abs()
            found = {"mae": errors.mean(), "rmse": errors.square().mean().sqrt(), "max_error": errors.max()}
            found["loss"] = (errors / unit).square().mean()
            metrics = {prefix + name: value for name, value in found.items()} | metrics
    else:
        logits, labels = trained(inputs("_val")), arrays["y_val"]
        metrics |= {"loss": F.cross_entropy(logits, labels), "accuracy": (logits.argmax(1) == labels).float().mean()}

    def weights(model):
        return {name: it for name, it in model.state_dict().items() if not name.endswith("num_batches_tracked")}

    def ratios(side, key, ours):
        return (torch.tensor(saved[side][key], dtype=torch.float64) / ours.flatten() - 1).abs().max().item()

    return {
        "metrics": difference(metrics, case["metrics"]),
        "weights": difference(weights(model), weights(trained)),
        "scaling": max(max(ratios(k, "mean", it[0]), ratios(k, "deviation", it[1])) for k, it in scaling.items()),
    }


torch.set_num_threads(1)
print(json.dumps([compare(case) for case in json.loads(sys.argv[1])]))
