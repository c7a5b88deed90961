"""The same work under Ray Tune, in one run of its own: ray_workloads.py JOB, where JOB is JSON.

Ray's own start is timed only `with_start`. Its actors are reused, and its default loggers write result files.
"""

import json
import socket
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

if [name for _, name in socket.if_nameindex()] != ["lo"]:
    sys.exit("Ray probes outside hosts, so it runs only where there is nothing but loopback: use ./dev bench speed")

import journal
import ray
from ray import tune
from ray.tune.schedulers import PopulationBasedTraining
from toy import INTERVAL, POPULATION, Toy

Config = dict[str, Any]


def nothing(config: Config) -> None:
    tune.report({"score": config["x0"]})


def reports(config: Config) -> None:
    trial = tune.get_context().get_trial_id()
    journal.begin_together(config["journal"], trial, 4)
    for step in range(config["reports"]):
        tune.report({"score": step})
    journal.note(config["journal"], trial, "ended")


def population(config: Config) -> None:
    checkpoint = tune.get_checkpoint()
    toy = Toy(config["journal"], tune.get_context().get_trial_id(), checkpoint and Path(checkpoint.path))
    folder = Path(tempfile.mkdtemp(dir=config["folder"]))
    while True:
        metrics = toy.train(config)
        is_due = toy.step % config["checkpoint_every"] == 0
        if is_due:
            toy.save(folder)
        tune.report(metrics, checkpoint=tune.Checkpoint.from_directory(folder) if is_due else None)


def tuner(job: Config) -> tune.Tuner:
    axes = job.pop("axes", {})
    space = job | {name: tune.grid_search(values) for name, values in axes.items()}
    settings: Config = {"num_samples": job.get("samples", 1), "max_concurrent_trials": job.get("cap")}
    stop = None
    if job["workload"] == "population":
        rates = {"h0": tune.uniform(0, 1), "h1": tune.uniform(0, 1)}
        space |= rates
        scheduler = PopulationBasedTraining(
            time_attr="training_iteration", perturbation_interval=INTERVAL, hyperparam_mutations=rates
        )
        # A clone goes back to its donor's iteration, so the limit on iterations alone may never be reached.
        settings = {"num_samples": POPULATION, "scheduler": scheduler, "time_budget_s": 30 + job["steps"]}
        stop = {"training_iteration": job["steps"]}
    workloads: list[Callable[[Config], None]] = [nothing, reports, population]
    return tune.Tuner(
        {train.__name__: train for train in workloads}[job["workload"]],
        param_space=space,
        tune_config=tune.TuneConfig(metric="score", mode="max", reuse_actors=True, **settings),
        run_config=tune.RunConfig(storage_path=str(Path(job["folder"], "results")), stop=stop, verbose=0),
    )


def main(job: Config) -> None:
    # A short path, because Ray keeps its sockets there.
    with tempfile.TemporaryDirectory(prefix="ray", dir="/tmp", ignore_cleanup_errors=True) as session:
        called = time.monotonic()
        ray.init("local", num_cpus=4, include_dashboard=False, _node_ip_address="127.0.0.1", _temp_dir=session)
        try:
            start = called if job.get("with_start") else time.monotonic()
            results = tuner(job).fit()
            seconds = time.monotonic() - start
        finally:
            ray.shutdown()
    if results.errors:
        raise results.errors[0]
    Path(job["folder"], "seconds").write_text(str(seconds))


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
