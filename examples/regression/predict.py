"""Prints what a downloaded MLP predicts for each row of a table: predict.py FOLDER FILE.csv."""

import csv
import json
import sys
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import load_file


def feature(row: dict[str, str], name: str) -> float:
    """A category's feature is called `column=value`."""
    if name in row:
        return float(row[name])
    column, value = name.split("=", 1)
    return float(row[column] == value)


def main(folder: str, table: str) -> None:
    checkpoint = next(Path(folder).rglob("model.safetensors")).parent
    weights = load_file(checkpoint / "model.safetensors")
    saved = json.loads((checkpoint / "preprocessing.json").read_text(encoding="utf-8"))
    inputs, targets = saved["inputs"], saved["targets"]
    with open(table, newline="", encoding="utf-8-sig") as file:
        rows = [[feature(row, name) for name in inputs["names"]] for row in csv.DictReader(file)]

    def doubles(values: object) -> torch.Tensor:
        return torch.tensor(values, dtype=torch.float64)

    x = ((doubles(rows) - doubles(inputs["mean"])) / doubles(inputs["deviation"])).float()
    for layer in range(len(weights) // 2 - 1):
        x = F.linear(x, weights[f"hidden.{layer}.weight"], weights[f"hidden.{layer}.bias"]).relu()
    x = F.linear(x, weights["output.weight"], weights["output.bias"])
    for values in (x * doubles(targets["deviation"]) + doubles(targets["mean"])).tolist():
        print(*values)


if __name__ == "__main__":
    main(*sys.argv[1:])
