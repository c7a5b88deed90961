"""Sixteen trials train at once in one pod of the local runner, each as it would alone, and all save at a pause."""

import glob
import time

from ..context import Context, require
from ..dataset import LEARNT_ACCURACY
from ..runner import Runner, Trial

TRIALS, TARGET = 16, 8
PAUSED = 130
JOB = {"hidden": 128, "batch_size": 64, "eval_examples": 250}


def epochs_so_far(context: Context) -> list[int]:
    """Of each running trial. The store is up to 30 s behind the output folders, which are under TMPDIR."""
    # Unlike pathlib's, this doesn't mind a folder that goes meanwhile.
    logs = glob.glob("cultivar-*/pods/**/stdout.log", root_dir=context.folder, recursive=True)
    return [(context.folder / log).read_bytes().count(b"epoch ") for log in logs]


def measure(context: Context, name: str, count: int) -> tuple[float, list[Trial]]:
    """Steps a second of all trials together. The clock starts when the last of them has ended its first epoch."""
    steps, seconds = (100, 6) if context.on_gpu else (30, 2)
    spec = {"parameters": [{"name": "seed", "grid": list(range(count))}], "checkpoints": {"every": 1_000_000}}
    runner = Runner(context, name, count, JOB | {"train_examples": steps * JOB["batch_size"]}, spec)
    while sum(map(bool, before := epochs_so_far(context))) < count:
        require(runner.process.poll() is None, f"the runner ended early: {runner.last_words()}")
        time.sleep(0.2)
    began = time.monotonic()
    time.sleep(seconds)
    after = epochs_so_far(context)
    rate = (sum(after) - sum(before)) * steps / (time.monotonic() - began)
    runner.process.terminate()
    trials = runner.wait(expected=PAUSED)
    require(len(after) == count and rate > 0, f"{len(after)} of {count} trials went on, at {rate:.0f} steps/s")
    for trial in trials:
        require(trial.record["phase"] != "Failed", f"{trial.folder.name} failed")
        require(trial.rows[-1]["accuracy"] > LEARNT_ACCURACY, f"{trial.folder.name} did not learn")
        trial.last_checkpoint()
    return rate, trials


def check(context: Context) -> None:
    alone, (single,) = measure(context, "alone", 1)
    together, trials = measure(context, "packed", TRIALS)
    context.note(
        f"{together:.0f} steps/s in all, {alone:.0f} alone: {together / alone:.2f}x, target {TARGET}x on a GPU"
    )
    twin = next(trial for trial in trials if trial.rows[0]["config"] == single.rows[0]["config"])
    for row, expected in zip(twin.rows, single.rows, strict=False):
        require(row["loss"] == expected["loss"], f"packing changed a trial's loss in epoch {row['training_iteration']}")
