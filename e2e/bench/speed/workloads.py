"""What runs in the pods: workloads.py WORKLOAD JOURNAL."""

import itertools
import random
import sys
import time
from pathlib import Path

import cultivar
import journal
from chain import Chain
from toy import Toy


def nothing(trial: cultivar.Trial) -> None:
    trial.report({"score": trial.params["x0"]})


def reports(trial: cultivar.Trial) -> None:
    journal.begin_together(JOURNAL, trial.name, 4)
    for step in range(trial.params["reports"]):
        trial.report({"score": step})
    journal.note(JOURNAL, trial.name, "ended")


def curve(trial: cultivar.Trial) -> None:
    ceiling = random.random()
    for step in itertools.count(1):
        trial.report({"score": ceiling - 1 / step, "loss": 1 / step})


def population(trial: cultivar.Trial) -> None:
    toy = Toy(JOURNAL, trial.name, trial.restore_dir)
    while True:
        trial.report(toy.train(trial.params), toy.save)


def silence(trial: cultivar.Trial) -> None:
    trial.report({"score": 0})
    journal.note(JOURNAL, trial.name, "silent")
    while not trial.interrupted:
        time.sleep(1)


def fitting(trial: cultivar.Trial) -> None:
    """Counts its steps by itself, so a lost checkpoint shows. It overfits when it is told to."""
    step = int((trial.restore_dir / "step").read_text()) if trial.restore_dir else 0
    journal.note(JOURNAL, trial.name, "began", step)

    def save(folder: Path) -> None:
        (folder / "step").write_text(str(step))

    while True:
        time.sleep(0.5)
        step += 1
        journal.note(JOURNAL, trial.name, "report", step)
        overfits = step >= trial.params["overfits_at"]
        trial.report({"step": step, "train_err": 1 / step, "test_err": (2 if overfits else 1.1) / step}, save)


def wide(trial: cultivar.Trial) -> None:
    """Reports 50 metrics as fast as it may, and offers a checkpoint of a few bytes each time."""
    step = int((trial.restore_dir / "step").read_text()) if trial.restore_dir else 0

    def save(folder: Path) -> None:
        (folder / "step").write_text(str(step))

    while True:
        step += 1
        trial.report({"score": step, **{f"metric_{n}": round(random.random(), 6) for n in range(1, 50)}}, save)


def watched(trial: cultivar.Trial) -> None:
    """Waits until the benchmark has found its agent."""
    journal.note(JOURNAL, trial.name, "began", trial.iteration)
    while not journal.has(Path(JOURNAL), "watching", trial.iteration):
        time.sleep(0.1)
    wide(trial)


def brief(trial: cultivar.Trial) -> None:
    trial.report({"score": trial.params["x0"]}, lambda folder: (folder / "step").write_text("1"))


def talkative(trial: cultivar.Trial) -> None:
    print("training")
    brief(trial)


def steady(trial: cultivar.Trial) -> None:
    """A member of a population of four, whose every step takes a second."""
    if not trial.restore_dir:
        journal.begin_together(JOURNAL, trial.name, 4)
    elif (trial.restore_dir / "owner").read_text() != trial.name:
        journal.note(JOURNAL, trial.name, "cloned", trial.iteration)
    for step in itertools.count(trial.iteration + 1):
        journal.note(JOURNAL, trial.name, "step", step)
        time.sleep(1)
        journal.note(JOURNAL, trial.name, "report", step)
        trial.report({"score": random.random()}, lambda folder: (folder / "owner").write_text(trial.name))


def chain(trial: cultivar.Trial) -> None:
    model = Chain(JOURNAL, trial.name, trial.rank, trial.iteration, trial.restore_dir)
    while True:
        trial.report(model.train(trial.params["rate"]), model.save)
        model.note("answered")


WORKLOADS = [nothing, reports, curve, population, silence, fitting, wide, watched, brief, talkative, steady, chain]
WORKLOAD, JOURNAL = sys.argv[1:]
cultivar.run({train.__name__: train for train in WORKLOADS}[WORKLOAD])
