"""Checks the trial folder that results.rs wrote, with the readers that people use."""

import json
import sys
from math import inf, nan
from pathlib import Path

import pandas
from numpy.testing import assert_array_equal, assert_equal
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

trial = Path(sys.argv[1])
LOSS = [0, nan, inf, -inf]


def refuse(constant):
    raise ValueError(f"{constant} is not JSON")


rows = [json.loads(line, parse_constant=refuse) for line in (trial / "result.json").read_text().splitlines()]
assert_equal((rows[0]["date"], rows[0]["timestamp"]), ("2026-01-02_03-04-06", 1767323046))
assert_equal(json.loads((trial / "params.json").read_text()), {"lr": 0.25, "model": "mlp"})

results = pandas.read_json(trial / "result.json", lines=True)
progress = pandas.read_csv(trial / "progress.csv")
for table in results, progress:
    assert_equal(list(table["training_iteration"]), [1, 2, 3, 4])
    assert_equal(set(table["trial_id"]), {"tour-0"})
    assert_array_equal(table["time_total_s"], [1.5, 3, 4.5, 6])
    for name, values in {"loss": LOSS, "diverged": [nan] * 4, "late": [nan, nan, nan, 7]}.items():
        assert_equal(str(table[name].dtype), "float64", name)
        assert_array_equal(table[name], values)
    assert_equal(table["note"][1], 'a, "b"\nc')
    assert_equal((table["metrics/training_iteration"][0], table["metrics/config"][0]), (70, "mine"))
assert_equal([config["lr"] for config in results["config"]], [0.5, 0.5, 0.25, 0.25])
assert_array_equal(progress["eval/top 1"], [nan, nan, 0.75, nan])

events = EventAccumulator(str(trial)).Reload()
tags = {"loss", "diverged", "training_iteration", "eval/top 1", "late", "params/lr"}
assert_equal(set(events.Tags()["scalars"]), tags)
assert_array_equal([(point.step, point.value) for point in events.Scalars("loss")], list(enumerate(LOSS, 1)))
assert_equal([point.value for point in events.Scalars("params/lr")], [0.5, 0.5, 0.25, 0.25])
assert_equal([(point.step, point.value, point.wall_time) for point in events.Scalars("late")], [(4, 7, 1767323049)])
