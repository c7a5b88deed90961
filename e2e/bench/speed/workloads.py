"""What runs in the pods: workloads.py WORKLOAD JOURNAL."""

import sys
import time
from pathlib import Path

import cultivar
import journal
from toy import Toy


def nothing(trial: cultivar.Trial) -> None:
    trial.report({"score": trial.params["x0"]})


def reports(trial: cultivar.Trial) -> None:
    journal.begin_together(JOURNAL, trial.name, 4)
    for step in range(trial.params["reports"]):
        trial.report({"score": step})
    journal.note(JOURNAL, trial.name, "ended")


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


WORKLOAD, JOURNAL = sys.argv[1:]
cultivar.run({train.__name__: train for train in [nothing, reports, population, silence, fitting]}[WORKLOAD])
