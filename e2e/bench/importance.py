"""Runs real local searches, and gives the same trials to the plugin and to Optuna's evaluators.

An error is the share that is given to the wrong parameters. The truth is known in two senses: a parameter's total effect,
which the plugin estimates, and its main effect, which leaves out what it does only with others and which fANOVA estimates.
"""

import argparse
import json
import math
import subprocess
import tempfile
from pathlib import Path
from statistics import mean
from typing import Any, NamedTuple

import optuna
from optuna.importance import FanovaImportanceEvaluator, PedAnovaImportanceEvaluator, get_param_importances

NAMES = "abcde"


class Problem(NamedTuple):
    formula: str
    bounds: tuple[float, float]
    main: list[float]
    total: list[float]


G_MAIN = [1 / (3 * (1 + weight) ** 2) for weight in (0, 1, 4.5, 9, 99)]
PROBLEMS = {
    "Weighted sum": Problem("a + 2*b + 3*c", (0, 1), [1, 4, 9, 0, 0], [1, 4, 9, 0, 0]),
    "Ishigami": Problem(
        "sin(a) * (1 + 0.1*c^4) + 7*sin(b)^2", (-math.pi, math.pi), [0.314, 0.442, 0, 0, 0], [0.558, 0.442, 0.244, 0, 0]
    ),
    "Sobol's g": Problem(
        "g(a, 0) * g(b, 1) * g(c, 4.5) * g(d, 9) * g(e, 99)", (0, 1), G_MAIN, [it / (1 + it) for it in G_MAIN]
    ),
}


def search(plugin: str, problem: Problem, trials: int, seed: int) -> tuple[dict[str, float], list[dict[str, Any]]]:
    program = (
        "function g(x, w) { x = 4*x - 2; return ((x < 0 ? -x : x) + w) / (1 + w) } "
        f'BEGIN {{ printf "loss=%.9f\\n", {problem.formula} }}'
    )
    command = ["awk", *(f"-v{name}=${{params.{name}}}" for name in NAMES), program]
    spec = {
        "objective": {"metric": "loss", "mode": "Minimize"},
        "parameters": [{"name": it, "float": {"min": problem.bounds[0], "max": problem.bounds[1]}} for it in NAMES],
        "search": {"samples": trials, "seed": seed},
        "metrics": {"stdout": {}},
        "workers": {"template": {"spec": {"containers": [{"name": "t", "image": "local", "command": command}]}}},
    }
    manifest = {"apiVersion": "cultivar.dev/v1alpha1", "kind": "Experiment", "metadata": {"name": "f"}, "spec": spec}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "f.json").write_text(json.dumps(manifest))

        def ask(*words: str) -> bytes:
            return subprocess.run([plugin, *words, "--store=s"], cwd=folder, check=True, capture_output=True).stdout

        ask("run", "--local", "f.json")
        found = json.loads(ask("importance", "-o", "json"))["importances"]
        return {it["parameter"]: it["share"] for it in found}, json.loads(ask("export", "--trials", "-o", "json"))


def error(found: dict[str, float], truth: list[float]) -> float:
    return sum(abs(found[name] - share / sum(truth)) for name, share in zip(NAMES, truth, strict=True)) / 2


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench importance", description=__doc__)
    parser.add_argument("plugin", help=argparse.SUPPRESS)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--trials", type=int, nargs="+", default=[50, 200])
    options = parser.parse_args()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    print("Each pair is the error against total effects, then against main effects.\n")
    print("| Function | Trials | Cultivar | Optuna's fANOVA | Optuna's PED-ANOVA |\n" + "|---" * 5 + "|")
    for name, problem in PROBLEMS.items():
        space = dict.fromkeys(NAMES, optuna.distributions.FloatDistribution(*problem.bounds))
        for trials in options.trials:
            answers = []
            for seed in range(options.seeds):
                ours, rows = search(options.plugin, problem, trials, seed)
                study = optuna.create_study()
                for row in rows:
                    study.add_trial(optuna.create_trial(params=row["config"], distributions=space, value=row["score"]))
                evaluators = FanovaImportanceEvaluator(seed=seed), PedAnovaImportanceEvaluator()
                answers.append([ours, *(get_param_importances(study, evaluator=it) for it in evaluators)])
            cells = (
                ", ".join(f"{mean(error(it, truth) for it in column):.3f}" for truth in (problem.total, problem.main))
                for column in zip(*answers, strict=True)
            )
            print(f"| {name} | {trials} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
