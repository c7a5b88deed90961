"""Problems with several objectives or with constraints. Every objective is minimised."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from functions import Parameter
from hpo_benchmarks import HPOLib
from pymoo.indicators.hv import HV
from pymoo.problems import get_problem


class Result(NamedTuple):
    losses: list[float]
    #: For each constraint, how far it is broken. At most 0 is feasible.
    excess: list[float]


class Problem(NamedTuple):
    name: str
    parameters: list[Parameter]
    objectives: int
    #: The second argument is the seed of any noise.
    evaluate: Callable[[dict, int], Result]
    #: What a whole search is worth.
    merit: Callable[[list[Result]], float]


def cube(dimensions: int) -> list[Parameter]:
    return [Parameter(f"x{i}", "float", (0, 1, False)) for i in range(dimensions)]


def hypervolume(reference: list[float]) -> Callable[[list[Result]], float]:
    return lambda results: float(HV(ref_point=np.array(reference))(np.array([result.losses for result in results])))


def best_feasible(results: list[Result]) -> float:
    return min((result.losses[0] for result in results if max(result.excess) <= 0), default=math.inf)


def of_pymoo(name: str, reference: list[float], **shape: int) -> Problem:
    problem, parameters = get_problem(name.lower(), **shape), cube(shape["n_var"])

    def evaluate(params: dict, _: int) -> Result:
        return Result(problem.evaluate(np.array([params[it.name] for it in parameters])).tolist(), [])

    return Problem(name, parameters, len(reference), evaluate, hypervolume(reference))


def gramacy(params: dict, _: int) -> Result:
    x, y = params["x0"], params["x1"]
    return Result([x + y], [1.5 - x - 2 * y - 0.5 * math.sin(2 * math.pi * (x**2 - 2 * y)), x**2 + y**2 - 1.5])


def fcnet() -> list[Problem]:
    table = HPOLib("protein_structure", metric_names=["val_loss", "train_time", "model_size"])
    numbers = {name: values for name, values in table.search_space.items() if not isinstance(values[0], str)}
    parameters = [
        Parameter(name, "int", (0, len(values) - 1, False))
        if name in numbers
        else Parameter(name, "choice", (*values,))
        for name, values in table.search_space.items()
    ]

    def measure(params: dict, seed: int) -> list[float]:
        table.reseed(seed)
        return list(table({**params, **{name: values[params[name]] for name, values in numbers.items()}}).values())

    def all_three(params: dict, seed: int) -> Result:
        return Result([math.log10(value) for value in measure(params, seed)], [])

    def small(params: dict, seed: int) -> Result:
        loss, _, size = measure(params, seed)
        return Result([loss], [size - 10_000])

    return [
        Problem("FCNet", parameters, 3, all_three, hypervolume([0, 3.5, 5.5])),
        Problem("FCNet of at most 10,000 weights", parameters, 1, small, best_feasible),
    ]


def problems() -> list[Problem]:
    return [
        of_pymoo("ZDT1", [1.1, 5], n_var=8),
        of_pymoo("DTLZ2", [1.5, 1.5, 1.5], n_var=7, n_obj=3),
        *fcnet(),
        Problem("Gramacy", cube(2), 1, gramacy, best_feasible),
    ]
