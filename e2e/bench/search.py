"""Runs Cultivar's searchers and Optuna's default on the same functions, and prints the tables of docs/search.md."""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import optuna
from scipy.stats import mannwhitneyu
from search_functions import CONDITIONAL, PUBLIC, Function

SEEDS, BAYESIAN_SEEDS = 100, 20
SIGNIFICANCE = 0.05
HISTORY, TIMED_SUGGESTIONS = 1000, 51


class Cultivar:
    """The `search-bench` example, as a child process."""

    def __init__(self, program: str) -> None:
        self.child = subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def send(self, **request: dict) -> None:
        print(json.dumps(request), file=self.child.stdin, flush=True)

    def start(self, algorithm: str, function: Function, seed: int) -> None:
        parameters = [
            {"name": p.name, "kind": {p.kind: p.range}, "when": p.when and f"{p.when[0]} in {json.dumps(p.when[1])}"}
            for p in function.parameters
        ]
        self.send(start={"algorithm": algorithm, "seed": seed, "parameters": parameters})

    def ask(self) -> dict:
        self.send(ask={})
        assert self.child.stdout
        return json.loads(self.child.stdout.readline())

    def tell(self, params: dict, loss: float) -> None:
        self.send(tell={"params": params, "loss": loss})

    def cpu_seconds(self) -> float:
        """The child's, so it includes reading the request and writing the reply. This is Linux's id for its clock."""
        return time.clock_gettime(~self.child.pid << 3 | 2)


class Optuna:
    cpu_seconds = staticmethod(time.process_time)

    def __init__(self, function: Function, sampler: optuna.samplers.BaseSampler) -> None:
        self.function, self.study = function, optuna.create_study(sampler=sampler)

    def ask(self) -> dict:
        self.trial = trial = self.study.ask()
        params: dict = {}
        for p in self.function.parameters:
            if p.when and params.get(p.when[0]) not in p.when[1]:
                continue
            if p.kind == "choice":
                params[p.name] = trial.suggest_categorical(p.name, p.range)
            else:
                suggest = trial.suggest_float if p.kind == "float" else trial.suggest_int
                params[p.name] = suggest(p.name, *p.range[:2], log=p.range[2])
        return params

    def tell(self, params: dict, loss: float) -> None:
        self.study.tell(self.trial, loss)


def run_trial(searcher: Cultivar | Optuna, function: Function) -> tuple[dict, float, float]:
    """Returns the parameters, their loss and the CPU seconds that suggesting them took."""
    before = searcher.cpu_seconds()
    params = searcher.ask()
    seconds = searcher.cpu_seconds() - before
    loss = function.loss(params)
    searcher.tell(params, loss)
    return params, loss, seconds


def losses(searcher: Cultivar | Optuna, function: Function, trials: int) -> list[float]:
    return [run_trial(searcher, function)[1] for _ in range(trials)]


def our_losses(
    cultivar: Cultivar, algorithm: str, function: Function, seeds: int = SEEDS, trials: int = 100
) -> np.ndarray:
    rows = []
    for seed in range(seeds):
        cultivar.start(algorithm, function, seed)
        rows.append(losses(cultivar, function, trials))
    return np.array(rows)


def optuna_losses(function: Function, folder: Path | None) -> np.ndarray:
    kept = folder and folder / f"{function.name}.npy"
    if kept and kept.exists():
        return np.load(kept)
    studies = (Optuna(function, optuna.samplers.TPESampler(seed=seed)) for seed in range(SEEDS))
    rows = np.array([losses(study, function, 100) for study in studies])
    if kept:
        kept.parent.mkdir(parents=True, exist_ok=True)
        np.save(kept, rows)
    return rows


def best(rows: np.ndarray, trials: int) -> np.ndarray:
    return rows[:, :trials].min(axis=1)


def suggestion_seconds(cultivar: Cultivar, function: Function) -> np.ndarray:
    """Optuna's TPE and ours, taking turns, after the same random history."""
    theirs = Optuna(function, optuna.samplers.RandomSampler(seed=0))
    cultivar.start("TPE", function, 1)
    for _ in range(HISTORY):
        cultivar.tell(*run_trial(theirs, function)[:2])
    theirs.study.sampler = optuna.samplers.TPESampler(seed=1)
    turns = [[run_trial(searcher, function)[2] for searcher in (theirs, cultivar)] for _ in range(TIMED_SUGGESTIONS)]
    return np.median(turns, axis=0)


def print_table(title: str, columns: list[str], rows: list[list]) -> None:
    print(f"\n{title}\n")
    for row in [columns, ["---"] * len(columns), *rows]:
        print("| " + " | ".join(f"{cell:.4g}" if isinstance(cell, float) else str(cell) for cell in row) + " |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the search-bench example")
    parser.add_argument("--keep-optuna", type=Path, metavar="FOLDER", help="store Optuna's losses, or reuse them")
    arguments = parser.parse_args()
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    cultivar = Cultivar(arguments.program)

    quality, bayesian, speed = [], [], []
    behind, ahead, ratios = [], [], []
    for function in PUBLIC + CONDITIONAL:
        print(f"==> {function.name}", file=sys.stderr)
        theirs = optuna_losses(function, arguments.keep_optuna)
        random, sobol, tpe = (our_losses(cultivar, algorithm, function) for algorithm in ("Random", "Sobol", "TPE"))
        for trials in 50, 100:
            p = mannwhitneyu(best(tpe, trials), best(theirs, trials), alternative="greater").pvalue
            medians = [np.median(best(rows, trials)) for rows in (random, sobol, tpe, theirs)]
            quality.append([function.name, function.least, trials, *medians, f"{p:.2g}"])
            if function in PUBLIC and p < SIGNIFICANCE:
                behind.append(f"{function.name} at {trials}")

        ours = best(our_losses(cultivar, "Bayesian", function, BAYESIAN_SEEDS, 50), 50)
        rival = best(theirs[:BAYESIAN_SEEDS], 100)
        p = mannwhitneyu(ours, rival, alternative="less").pvalue
        bayesian.append([function.name, np.median(ours), np.median(rival), f"{p:.2g}"])
        if function in PUBLIC and p < SIGNIFICANCE:
            ahead.append(function.name)

        slow, quick = suggestion_seconds(cultivar, function)
        speed.append([function.name, f"{1e3 * quick:.2f}", f"{1e3 * slow:.2f}", f"{slow / quick:.1f}"])
        ratios.append(slow / quick)

    print(f"Optuna {optuna.__version__}. Each p is from a one-sided Mann-Whitney U test.")
    columns = ["Function", "Least", "Trials", "Random", "Sobol", "TPE", "Optuna", "p (TPE is worse)"]
    print_table(f"Median best value over {SEEDS} seeds", columns, quality)
    columns = ["Function", "Bayesian, 50 trials", "Optuna, 100 trials", "p (Bayesian is better)"]
    print_table(f"Median best value over {BAYESIAN_SEEDS} seeds", columns, bayesian)
    columns = ["Function", "TPE", "Optuna", "Ratio"]
    print_table(f"Median CPU milliseconds for a suggestion after {HISTORY} trials", columns, speed)
    print()
    for is_met, target, found in [
        (not behind, "TPE is not significantly worse on a public function", ", ".join(behind) or "on none"),
        (len(ahead) >= 2, "Bayesian is significantly better on two public functions", ", ".join(ahead) or "on none"),
        (min(ratios) >= 5, "a TPE suggestion is five times quicker", f"at least {min(ratios):.1f} times"),
    ]:
        print(f"{'met' if is_met else 'MISSED'}: {target} ({found})")


if __name__ == "__main__":
    main()
