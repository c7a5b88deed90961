"""Runs PBT and PB2 beside random search on tasks where a schedule beats any constant, and prints the tables of docs/quality.md."""

import argparse
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from functions import Parameter
from markdown_table import print_table
from ours import Cultivar
from scipy.stats import wilcoxon

POPULATION, ITERATIONS, STEPS = 8, 20, 50
PARAMETERS = [Parameter("lr", "float", (1e-4, 1, True)), Parameter("momentum", "float", (0.1, 0.95, False))]


class Method(NamedTuple):
    #: The iterations after which there is a round.
    rounds: range
    #: Without them it is PB2.
    factors: tuple[float, ...] | None = (1.2, 0.8)


METHODS = {
    "Random search": Method(range(0)),
    "PBT": Method(range(1, ITERATIONS)),
    "PBT, interval 2, factors 2 and 0.5": Method(range(2, ITERATIONS, 2), (2, 0.5)),
    "PBT, burn-in 10, factors 2 and 0.5": Method(range(10, ITERATIONS), (2, 0.5)),
    "PB2": Method(range(1, ITERATIONS), None),
    "PB2, burn-in 10": Method(range(10, ITERATIONS), None),
}


class Task(NamedTuple):
    """Its functions take a row of weights for each member."""

    name: str
    start: np.ndarray
    gradient: Callable[[np.ndarray, np.random.Generator], np.ndarray]
    loss: Callable[[np.ndarray], np.ndarray]


def noisy_quadratic(name: str, curvatures: np.ndarray) -> Task:
    """The model of Zhang et al. 2019. A high rate is needed to get anywhere, and a low one to settle in the noise."""

    def gradient(weights: np.ndarray, draw: np.random.Generator) -> np.ndarray:
        return curvatures * weights + 0.3 * np.sqrt(curvatures) * draw.standard_normal(weights.shape)

    return Task(name, np.ones(len(curvatures)), gradient, lambda weights: (curvatures * weights**2).sum(axis=1) / 2)


TASKS = [noisy_quadratic("Mild", 1 / np.arange(1, 33)), noisy_quadratic("Steep", 1 / np.arange(1, 33) ** 2)]


def least_loss(cultivar: Cultivar, task: Task, method: Method, seed: int) -> float:
    cultivar.start("Random", PARAMETERS, seed, POPULATION)
    members = []
    for _ in range(POPULATION):
        members.append(cultivar.ask())
        cultivar.send(begin={"params": members[-1]})
    weights, velocity = np.tile(task.start, (POPULATION, 1)), np.zeros((POPULATION, len(task.start)))
    draw, least = np.random.default_rng(seed), np.inf
    before: list[float | None] = [None] * POPULATION
    for iteration in range(1, ITERATIONS + 1):
        lr, momentum = (np.array([[member[it.name]] for member in members]) for it in PARAMETERS)
        for _ in range(STEPS):
            velocity = momentum * velocity + task.gradient(weights, draw)
            weights = weights - lr * velocity
        losses = task.loss(weights).tolist()
        least = min(least, *losses)
        if iteration in method.rounds:
            number, standings = method.rounds.index(iteration) + 1, [*zip(members, before, losses, strict=True)]
            for loser, donor, params in cultivar.call(
                round={"number": number, "members": standings, "factors": method.factors}
            ):
                weights[loser], velocity[loser], losses[loser] = weights[donor], velocity[donor], losses[donor]
                members[loser] = params
            before = losses
    return least


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the search-bench example")
    parser.add_argument("--seeds", type=int, default=100)
    arguments = parser.parse_args()
    cultivar = Cultivar(arguments.program)
    for task in TASKS:
        losses = {
            name: np.array([least_loss(cultivar, task, method, seed) for seed in range(arguments.seeds)])
            for name, method in METHODS.items()
        }
        random = losses.pop("Random search")
        rows = [
            [name, np.median(its), int((its < random).sum()), f"{wilcoxon(its, random, alternative='less').pvalue:.1g}"]
            for name, its in losses.items()
        ]
        columns = ["Method", "Median least loss", f"Seeds of {arguments.seeds} ahead of random search", "p"]
        print_table(task.name, columns, [["Random search", np.median(random), "", ""], *rows])


if __name__ == "__main__":
    main()
