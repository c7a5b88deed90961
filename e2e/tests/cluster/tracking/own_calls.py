"""Logs to MLflow and W&B by itself, and never ends a run."""

import os
from pathlib import Path

import cultivar
import mlflow
import wandb


def train(trial):
    gates, gain = Path(os.environ["GATES"]), trial.params["gain"]
    with open(gates / "runs.notes", "a") as notes:
        print(os.environ["CULTIVAR_TRIAL"], wandb.init(dir=gates).id, os.getpid(), file=notes)
    mlflow.log_param("gain", f"{gain:.2f}")
    start = int((trial.restore_dir / "step").read_text()) if trial.restore_dir else 0
    for step in range(start + 1, 3):
        if (gain, step, start) == (2, 2, 0):
            raise RuntimeError("once")
        mlflow.log_metric("own", gain * step, step)
        trial.report({"total": gain * step}, lambda folder, step=step: (folder / "step").write_text(str(step)))


cultivar.run(train)
