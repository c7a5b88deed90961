"""Functions to minimise: three public ones, and two with integers, categories and conditions."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np


class Parameter(NamedTuple):
    name: str
    kind: str
    # (min, max, log) or the choices.
    range: tuple
    # Active only where this earlier parameter has one of these values.
    when: tuple[str, list] | None = None


class Function(NamedTuple):
    name: str
    least: float
    parameters: list[Parameter]
    loss: Callable[[dict], float]


def box(
    name: str, least: float, bounds: Sequence[tuple[float, float]], loss: Callable[[np.ndarray], float]
) -> Function:
    parameters = [Parameter(f"x{i}", "float", (low, high, False)) for i, (low, high) in enumerate(bounds)]
    return Function(name, least, parameters, lambda p: float(loss(np.array([p[x.name] for x in parameters]))))


def branin(x: np.ndarray) -> float:
    valley = x[1] - 5.1 * x[0] ** 2 / (4 * math.pi**2) + 5 * x[0] / math.pi - 6
    return valley**2 + 10 * (1 - 1 / (8 * math.pi)) * math.cos(x[0]) + 10


HARTMANN_DEPTHS = np.array([1.0, 1.2, 3.0, 3.2])
HARTMANN_STEEPNESS = np.array(
    [[10, 3, 17, 3.5, 1.7, 8], [0.05, 10, 17, 0.1, 8, 14], [3, 3.5, 1.7, 10, 17, 8], [17, 8, 0.05, 10, 0.1, 14]]
)
HARTMANN_CENTRES = 1e-4 * np.array(
    [
        [1312, 1696, 5569, 124, 8283, 5886],
        [2329, 4135, 8307, 3736, 1004, 9991],
        [2348, 1451, 3522, 2883, 3047, 6650],
        [4047, 8828, 8732, 5743, 1091, 381],
    ]
)


def hartmann(x: np.ndarray) -> float:
    return -HARTMANN_DEPTHS @ np.exp(-np.sum(HARTMANN_STEEPNESS * (x - HARTMANN_CENTRES) ** 2, axis=1))


def rosenbrock(x: np.ndarray) -> float:
    return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


def network(p: dict) -> float:
    """Shaped like the loss of a training run. Each optimizer wants its own rate, and diverges above it."""
    if p["optimizer"] == "sgd":
        excess = math.log10(p["lr"] / (1 - p["momentum"]) / 0.3)
        loss = 0.5 * (p["momentum"] - 0.85) ** 2
    elif p["optimizer"] == "adam":
        excess = math.log10(p["lr"] / 2e-3)
        loss = 0.05 + 0.02 * math.log10(p["epsilon"] / 1e-7) ** 2
    else:
        excess, loss = math.log10(p["lr"] / 5e-4), 0.15
    loss += 0.15 * excess**2 + (10 ** (excess - 1) if excess > 1 else 0)
    loss += 0.03 * math.log2(p["layers"] * p["width"] / 768) ** 2 + 0.01 * (p["layers"] - 4) ** 2
    loss += (p["dropout"] - 0.2) ** 2 if "dropout" in p else 0.05
    return loss + {"gelu": 0, "relu": 0.02, "tanh": 0.03 * p["layers"]}[p["activation"]]


def tree(p: dict) -> float:
    """Two levels of choices lead to four leaves. The best leaf has the most parameters, and looks poor at first."""
    shared = (p["shared"] - 0.3) ** 2
    if p["side"] == "left":
        leaf = 0.4 + p["a"] ** 2 if p["left"] == "a" else 0.3 + ((p["b"] - 13) / 10) ** 2
        return shared + leaf + 0.2 * p["tilt"]
    if p["right"] == "c":
        return shared + 0.2 + abs(math.log10(p["c"]) + 2) / 4
    return shared + 2 * (p["d"] - p["shared"]) ** 2 + (p["e"] + 0.5) ** 2


PUBLIC = [
    box("Branin", 0.397887, [(-5, 10), (0, 15)], branin),
    box("Hartmann-6", -3.32237, [(0, 1)] * 6, hartmann),
    box("Rosenbrock-4", 0, [(-2.048, 2.048)] * 4, rosenbrock),
]
CONDITIONAL = [
    Function(
        "Network",
        0,
        [
            Parameter("optimizer", "choice", ("sgd", "adam", "rmsprop")),
            Parameter("lr", "float", (1e-5, 1, True)),
            Parameter("momentum", "float", (0, 0.99, False), ("optimizer", ["sgd"])),
            Parameter("epsilon", "float", (1e-10, 1e-3, True), ("optimizer", ["adam"])),
            Parameter("layers", "int", (1, 6, False)),
            Parameter("width", "int", (16, 1024, True)),
            Parameter("dropout", "float", (0, 0.7, False), ("layers", [3, 4, 5, 6])),
            Parameter("activation", "choice", ("relu", "tanh", "gelu")),
        ],
        network,
    ),
    Function(
        "Tree",
        0,
        [
            Parameter("side", "choice", ("left", "right")),
            Parameter("shared", "float", (-1, 1, False)),
            Parameter("left", "choice", ("a", "b"), ("side", ["left"])),
            Parameter("tilt", "float", (0, 1, False), ("side", ["left"])),
            Parameter("right", "choice", ("c", "d"), ("side", ["right"])),
            Parameter("a", "float", (-1, 1, False), ("left", ["a"])),
            Parameter("b", "int", (0, 20, False), ("left", ["b"])),
            Parameter("c", "float", (1e-5, 1, True), ("right", ["c"])),
            Parameter("d", "float", (-1, 1, False), ("right", ["d"])),
            Parameter("e", "float", (-1, 1, False), ("right", ["d"])),
        ],
        tree,
    ),
]

assert math.isclose(branin(np.array([math.pi, 2.275])), PUBLIC[0].least, abs_tol=1e-5)
assert math.isclose(
    hartmann(np.array([0.20169, 0.150011, 0.476874, 0.275332, 0.311652, 0.6573])), PUBLIC[1].least, abs_tol=1e-5
)
assert rosenbrock(np.ones(4)) == PUBLIC[2].least
