"""Runs Cultivar's searchers and Optuna's samplers on problems with several objectives or constraints."""

import argparse
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import optuna
from markdown_table import print_table, print_targets
from optuna_study import Study
from ours import Cultivar
from problems import Problem, Result, problems
from scipy.stats import mannwhitneyu

TRIALS = 100
SAMPLERS: dict[str, Callable[..., optuna.samplers.BaseSampler]] = {
    "TPE": optuna.samplers.TPESampler,
    # Its default of 50 would leave it two generations.
    "NSGA-II": partial(optuna.samplers.NSGAIISampler, population_size=15),
    "GP": optuna.samplers.GPSampler,
}


def merit(searcher: Cultivar | Study, problem: Problem, seed: int) -> float:
    results: list[Result] = []
    for trial in range(TRIALS):
        params = searcher.ask()
        results.append(problem.evaluate(params, seed * TRIALS + trial))
        searcher.tell(params, *results[-1])
    return problem.merit(results)


def optuna_merit(sampler: str, problem: Problem, seed: int, folder: Path | None) -> float:
    kept = folder and folder / f"Optuna, {sampler}" / f"{problem.name}-{seed}.npy"
    if kept and kept.exists():
        return float(np.load(kept))
    study = optuna.create_study(directions=["minimize"] * problem.objectives, sampler=SAMPLERS[sampler](seed=seed))
    found = merit(Study(problem.parameters, study), problem, seed)
    if kept:
        kept.parent.mkdir(parents=True, exist_ok=True)
        np.save(kept, found)
    return found


def our_merit(cultivar: Cultivar, algorithm: str, problem: Problem, seed: int) -> float:
    cultivar.start(algorithm, problem.parameters, seed, TRIALS)
    return merit(cultivar, problem, seed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the search-bench example")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--gp-seeds", type=int, default=5, help="for Optuna's GP and for Auto, which take far longer")
    parser.add_argument("--keep-optuna", type=Path, metavar="FOLDER", help="store Optuna's results, or reuse them")
    arguments = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
    cultivar, algorithms = Cultivar(arguments.program), ("Random", "Forest", "TPE", "Auto")

    def seeds(name: str) -> range:
        return range(arguments.gp_seeds if name in ("GP", "Auto") else arguments.seeds)

    rows, behind = [], []
    for problem in problems():
        theirs = [[optuna_merit(it, problem, seed, arguments.keep_optuna) for seed in seeds(it)] for it in SAMPLERS]
        ours = [[our_merit(cultivar, it, problem, seed) for seed in seeds(it)] for it in algorithms]
        is_front = problem.objectives > 1
        rival = (max if is_front else min)(theirs, key=np.median)
        p = mannwhitneyu(ours[-1], rival, alternative="less" if is_front else "greater").pvalue
        measure = "Hypervolume" if is_front else "Least feasible loss"
        rows.append([problem.name, measure, *(np.median(it) for it in ours + theirs), f"{p:.2g}"])
        behind += [problem.name] * bool(p < 0.05)
    columns = ["Problem", "Measure", *algorithms, *(f"Optuna {it}" for it in SAMPLERS), "p (Auto is behind the best)"]
    print_table(f"Medians after {TRIALS} trials, with Optuna {optuna.__version__}", columns, rows)
    print_targets(
        (not behind, "Auto is not significantly behind Optuna's best sampler", ", ".join(behind) or "on none")
    )


if __name__ == "__main__":
    main()
