"""Runs Cultivar's searchers and Optuna's default on the same functions, and prints the tables of docs/quality.md."""

import argparse
import os
import sys
from pathlib import Path

import numpy as np
import optuna
import rustuna
from functions import CONDITIONAL, PUBLIC, Function
from markdown_table import print_table, print_targets
from optuna_study import Study
from ours import Cultivar
from scipy.stats import mannwhitneyu

SEEDS, BAYESIAN_SEEDS = 100, 20
SIGNIFICANCE = 0.05
HISTORY, TIMED_SUGGESTIONS = 1000, 51


def run_trial(searcher: Cultivar | Study, function: Function) -> tuple[dict, float, float]:
    """Returns the parameters, their loss and the CPU seconds that suggesting them took."""
    before = searcher.cpu_seconds()
    params = searcher.ask()
    seconds = searcher.cpu_seconds() - before
    loss = function.loss(params)
    searcher.tell(params, [loss], [])
    return params, loss, seconds


def losses(searcher: Cultivar | Study, function: Function, trials: int) -> list[float]:
    return [run_trial(searcher, function)[1] for _ in range(trials)]


def our_losses(
    cultivar: Cultivar, algorithm: str, function: Function, seeds: int = SEEDS, trials: int = 100
) -> np.ndarray:
    rows = []
    for seed in range(seeds):
        cultivar.start(algorithm, function.parameters, seed, trials)
        rows.append(losses(cultivar, function, trials))
    return np.array(rows)


def optuna_losses(function: Function, folder: Path | None) -> np.ndarray:
    kept = folder and folder / f"{function.name}.npy"
    if kept and kept.exists():
        return np.load(kept)
    studies = (
        Study(function.parameters, optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed)))
        for seed in range(SEEDS)
    )
    rows = np.array([losses(study, function, 100) for study in studies])
    if kept:
        kept.parent.mkdir(parents=True, exist_ok=True)
        np.save(kept, rows)
    return rows


def best(rows: np.ndarray, trials: int) -> np.ndarray:
    return rows[:, :trials].min(axis=1)


def suggestion_seconds(cultivars: list[Cultivar], function: Function) -> np.ndarray:
    """Optuna's TPE, Rustuna's, ours and the forest, taking turns, after a random history of the same length."""
    parameters = function.parameters
    slow = Study(parameters, optuna.create_study(sampler=optuna.samplers.RandomSampler(seed=0)))
    quick = Study(
        parameters, rustuna.create_study(sampler=rustuna.samplers.TPESampler(seed=1, n_startup_trials=HISTORY))
    )
    for cultivar, algorithm in zip(cultivars, ("TPE", "Forest"), strict=True):
        cultivar.start(algorithm, parameters, 1, 2 * HISTORY)
    for _ in range(HISTORY):
        params, loss, _ = run_trial(slow, function)
        run_trial(quick, function)
        for cultivar in cultivars:
            cultivar.tell(params, [loss], [])
    slow.study.sampler = optuna.samplers.TPESampler(seed=1)
    searchers: list[Cultivar | Study] = [slow, quick, *cultivars]
    turns = [[run_trial(it, function)[2] for it in searchers] for _ in range(TIMED_SUGGESTIONS)]
    return np.median(turns, axis=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the search-bench example")
    parser.add_argument("--keep-optuna", type=Path, metavar="FOLDER", help="store Optuna's losses, or reuse them")
    arguments = parser.parse_args()
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    cultivar, second = Cultivar(arguments.program), Cultivar(arguments.program)

    quality, bayesian, speed = [], [], []
    behind, ahead, ratios = [], [], []
    for function in PUBLIC + CONDITIONAL:
        print(f"==> {function.name}", file=sys.stderr)
        theirs = optuna_losses(function, arguments.keep_optuna)
        random, sobol, forest, tpe = (our_losses(cultivar, it, function) for it in ("Random", "Sobol", "Forest", "TPE"))
        for trials in 50, 100:
            p = mannwhitneyu(best(tpe, trials), best(theirs, trials), alternative="greater").pvalue
            medians = [np.median(best(rows, trials)) for rows in (random, sobol, forest, tpe, theirs)]
            quality.append([function.name, function.least, trials, *medians, f"{p:.2g}"])
            if function in PUBLIC and p < SIGNIFICANCE:
                behind.append(f"{function.name} at {trials}")

        ours = best(our_losses(cultivar, "Bayesian", function, BAYESIAN_SEEDS, 50), 50)
        rival = best(theirs[:BAYESIAN_SEEDS], 100)
        p = mannwhitneyu(ours, rival, alternative="less").pvalue
        bayesian.append([function.name, np.median(ours), np.median(rival), f"{p:.2g}"])
        if function in PUBLIC and p < SIGNIFICANCE:
            ahead.append(function.name)

        seconds = suggestion_seconds([cultivar, second], function)
        speed.append([function.name, *(f"{1e3 * it:.2f}" for it in seconds)])
        ratios.append([seconds[0] / seconds[2], seconds[1] / seconds[2], seconds[1] / seconds[3]])

    print(f"Optuna {optuna.__version__}. Each p is from a one-sided Mann-Whitney U test.")
    columns = ["Function", "Least", "Trials", "Random", "Sobol", "Forest", "TPE", "Optuna", "p (TPE is worse)"]
    print_table(f"Median best value over {SEEDS} seeds", columns, quality)
    columns = ["Function", "Bayesian, 50 trials", "Optuna, 100 trials", "p (Bayesian is better)"]
    print_table(f"Median best value over {BAYESIAN_SEEDS} seeds", columns, bayesian)
    columns = ["Function", "Optuna", "Rustuna", "TPE", "Forest"]
    print_table(f"Median CPU milliseconds for a suggestion after {HISTORY} trials", columns, speed)
    least = np.min(ratios, axis=0)
    print_targets(
        (not behind, "TPE is not significantly worse on a public function", ", ".join(behind) or "on none"),
        (len(ahead) >= 2, "Bayesian is significantly better on two public functions", ", ".join(ahead) or "on none"),
        (least[0] >= 5, "a TPE suggestion is five times quicker than Optuna's", f"at least {least[0]:.1f} times"),
        (least[1] >= 1, "a TPE suggestion is as quick as Rustuna's", f"at least {least[1]:.1f} times"),
        (least[2] >= 1, "a Forest suggestion is as quick as Rustuna's", f"at least {least[2]:.1f} times"),
    )


if __name__ == "__main__":
    main()
