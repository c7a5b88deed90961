"""Large stores, made by copying the record of one real trial with other values."""

import json
import math
import random
import shutil
import subprocess
from pathlib import Path
from typing import Any

OPTIMIZERS = ["sgd", "adam", "lion"]
BATCHES = [64, 128, 256, 512]


def run_one_trial(store: Path) -> None:
    parameters = [
        {"name": "lr", "float": {"min": 1e-5, "max": 1, "log": True}},
        {"name": "dropout", "float": {"min": 0, "max": 0.5}},
        {"name": "optimizer", "choice": OPTIMIZERS},
        {"name": "batch", "choice": BATCHES},
    ]
    container = {"name": "trainer", "image": "none", "command": ["sh", "-c", "cultivar-agent report loss=1"]}
    spec = {
        "objective": {"metric": "loss", "mode": "Minimize"},
        "parameters": parameters,
        "workers": {"template": {"spec": {"containers": [container]}}},
        "search": {"samples": 1},
    }
    manifest = {"apiVersion": "cultivar.dev/v1alpha1", "kind": "Experiment", "metadata": {"name": "big"}, "spec": spec}
    file = store.with_suffix(".json")
    file.write_text(json.dumps(manifest))
    command = ["kubectl-cultivar", "run", "--local", str(file), "--store", str(store), "--namespace", "default"]
    subprocess.run(command, check=True, capture_output=True)


def write_trial(folder: Path, record: Any, rows: int, draw: random.Random) -> None:
    lr, dropout = 10 ** draw.uniform(-5, 0), draw.uniform(0, 0.5)
    config = {"lr": lr, "dropout": dropout, "optimizer": draw.choice(OPTIMIZERS), "batch": draw.choice(BATCHES)}
    floor = 0.2 + (math.log10(lr) + 3) ** 2 / 8 + dropout / 3
    losses = [floor + 2 / math.sqrt(row) + draw.gauss(0, 0.01) for row in range(1, rows + 1)]
    reports = [{"loss": round(loss, 6), "accuracy": round(1 / (1 + loss), 6)} for loss in losses]
    best = min(range(rows), key=losses.__getitem__)
    for holder in (record, record["record"]["spec"], record["record"]["status"]):
        holder["parameters"] = config
    record["trial"] = record["report"]["trial"] = folder.name
    record["report"]["progress"] |= {
        "iteration": rows,
        "metrics": reports[-1],
        "best": {"score": reports[best]["loss"], "iteration": best + 1, "params": config},
        "elapsedMs": draw.randrange(30_000, 90_000),
    }
    folder.mkdir()
    (folder / "trial.json").write_text(json.dumps(record))
    same = {"trial_id": folder.name, "date": "2026-01-01_00-00-00", "timestamp": 1767225600, "time_this_iter_s": 1}
    with (folder / "result.json").open("w") as file:
        for row, report in enumerate(reports, 1):
            line = {"training_iteration": row, **same, "time_total_s": row, **report, "config": config}
            file.write(json.dumps(line) + "\n")


def write_store(store: Path, trials: int, rows: int) -> None:
    run_one_trial(store)
    folder = store / "default/big"
    record = json.loads((folder / "big-0/trial.json").read_text())
    shutil.rmtree(folder / "big-0")
    draw = random.Random(1)
    for index in range(trials):
        write_trial(folder / f"big-{index}", record, rows, draw)
    experiment = json.loads((folder / "experiment.json").read_text())
    experiment["spec"]["search"]["samples"] = trials
    (folder / "experiment.json").write_text(json.dumps(experiment))
