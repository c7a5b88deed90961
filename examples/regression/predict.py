"""Prints what a downloaded MLP, with the default activation, predicts for each row of a table: predict.py FOLDER FILE.csv."""

import csv
import json
import sys
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import load_file


def features(row: dict[str, str], names: list[str]) -> list[float]:
    """A category's feature is called `column=value`."""
    row = {column.strip(): value.strip() for column, value in row.items()}
    own = {f"{column}={value}" for column, value in row.items()}
    for column in {name.split("=", 1)[0] for name in names if name not in row}:
        if f"{column}={row[column]}" not in names:
            sys.exit(f"the model knows no {column} called {row[column]!r}")
    flags = {"true": "1", "false": "0"}
    return [float(flags.get(row[name].lower(), row[name]) if name in row else name in own) for name in names]


def main(folder: str, table: str) -> None:
    checkpoint = next(Path(folder).rglob("model.safetensors")).parent
    weights = load_file(checkpoint / "model.safetensors")
    saved = json.loads((checkpoint / "preprocessing.json").read_text(encoding="utf-8"))
    inputs, targets = saved["inputs"], saved["targets"]
    with open(table, newline="", encoding="utf-8-sig") as file:
        rows = [features(row, inputs["names"]) for row in csv.DictReader(file)]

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
