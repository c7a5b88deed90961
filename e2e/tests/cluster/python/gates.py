"""The scripts' side of the test's gates and notes, as prelude.sh is for shell trainers."""

import json
import os
import time
from pathlib import Path

import cultivar


def note(name, **fields):
    trial = cultivar.current()
    who = {"trial": trial.name, "rank": trial.rank, "iteration": trial.iteration, "pid": os.getpid()}
    with open(f"/gates/{name}.notes", "a") as notes:
        notes.write(json.dumps(who | fields) + "\n")


def reach(name):
    Path(f"/gates/{name}.reached").touch()


def wait_until(condition):
    while not condition():
        time.sleep(0.1)
