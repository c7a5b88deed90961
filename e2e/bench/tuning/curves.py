"""Replays Cultivar, Optuna, Ray Tune and Syne Tune on tables of learning curves, and prints the tables of docs/quality.md."""

import argparse
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
import peers
from markdown_table import print_table, print_targets
from ours import Asha, Cultivar
from replay import replay
from runs import BUDGET, Entrant, epochs_to, spread_of_epochs_to
from tasks import Task, halves, read_families

TUNING_SEEDS = 10
#: How many earlier searches there are of each task.
SOURCES = 3
AUTO, SIBLING = "Auto, promotion", "The same, from a sibling task"
UNRELATED, WRONG = "The same, from an unrelated search", "The same, with a wrong prior"


def our_entrants(cultivar: Cultivar, family: list[Task]) -> list[Entrant]:
    @cache
    def searched(position: int, seed: int) -> list[dict]:
        replay(Asha(cultivar, family[position], 1000 + seed, "Auto", True), family[position], BUDGET)
        return cultivar.call(sum={})[0]

    def sibling(task: Task, seed: int) -> list[dict]:
        """The trials of a whole search of another task, best first. Each of the others has its turn."""
        others = [position for position, other in enumerate(family) if other is not task] or [0]
        return searched(others[seed % len(others)], seed // len(others) % SOURCES)

    def unrelated(task: Task, seed: int) -> list[dict]:
        """The same, with the parameters mixed up and half of them mirrored."""
        draw = np.random.default_rng(seed)
        mixed = list(zip(task.names, draw.permutation(task.names), draw.integers(2, size=len(task.names)), strict=True))
        return [{to: abs(int(flip) - params[name]) for to, name, flip in mixed} for params in sibling(task, seed)]

    def wrong(task: Task, seed: int) -> dict:
        """One of the table's worst tenth."""
        row = np.random.default_rng(seed).choice(np.argsort(-task.best_losses)[: len(task.losses) // 10])
        return dict(zip(task.names, task.configurations[row], strict=True))

    def entrant(name: str, algorithm: str, promote: bool, **more: Callable[[Task, int], object]) -> Entrant:
        def make(task: Task, seed: int) -> Asha:
            return Asha(cultivar, task, seed, algorithm, promote, **{key: it(task, seed) for key, it in more.items()})

        return Entrant(name, make)

    return [
        entrant("Random, stopping", "Random", False),
        entrant("Auto, stopping", "Auto", False),
        entrant("Random, promotion", "Random", True),
        entrant("TPE, promotion", "TPE", True),
        entrant(AUTO, "Auto", True),
        entrant(SIBLING, "Auto", True, earlier=sibling),
        entrant(UNRELATED, "Auto", True, earlier=unrelated),
        entrant("The same, with a sibling's best as prior", "Auto", True, priors=lambda *run: sibling(*run)[0]),
        entrant(WRONG, "Auto", True, priors=wrong),
    ]


def compare(name: str, family: list[Task], cultivar: Cultivar, arguments: argparse.Namespace) -> None:
    tuning, reported = halves(family)
    settings = peers.settings(arguments.keep_peers).values()
    best = [min(choices, key=lambda it: it.regrets(tuning, TUNING_SEEDS)[:, BUDGET].mean()) for choices in settings]
    regrets = {it.name: it.regrets(reported, arguments.seeds) for it in best}
    level = min((it[:, BUDGET] for it in regrets.values()), key=np.mean)
    syne_tune = peers.syne_tune(arguments.syne_tune_factor, arguments.keep_peers)
    regrets[syne_tune.name] = syne_tune.regrets(reported, arguments.syne_tune_seeds)
    for entrant in our_entrants(cultivar, family):
        print(f"==> {name}: {entrant.name}", file=sys.stderr)
        regrets[entrant.name] = entrant.regrets(reported, arguments.seeds)

    def show(epochs: float) -> str:
        return f"{epochs:.0f}" if epochs <= BUDGET else f"over {BUDGET:,}"

    epochs = {who: epochs_to(level.mean(), its) for who, its in regrets.items()}
    rows = [
        [
            who,
            " / ".join(f"{its[:, at].mean():.3f}" for at in (BUDGET // 4, BUDGET // 2, BUDGET)),
            show(epochs[who]),
            " to ".join(map(show, spread_of_epochs_to(level, its))),
        ]
        for who, its in regrets.items()
    ]
    columns = ["Tuner", "Regret after 250 / 500 / 1,000 epochs", f"Epochs to {level.mean():.3f}", "90% interval"]
    print_table(f"{name}: {len(reported)} tasks that no setting was chosen on", columns, rows)
    # Against a search that never reaches the level, any other would count as quick.
    reached = epochs[AUTO] <= BUDGET
    misled = max(epochs[UNRELATED], epochs[WRONG]) / epochs[AUTO]
    cost = f"{misled:.2f} times" if reached else "unknown: the search without one never reached the level"
    print_targets(
        (epochs[AUTO] <= BUDGET / 2, "half the epochs of Optuna and Ray Tune", show(epochs[AUTO])),
        (reached and epochs[AUTO] <= epochs[syne_tune.name], "no more than Syne Tune", show(epochs[syne_tune.name])),
        (epochs[SIBLING] <= BUDGET / 4, "a quarter, from a sibling task", show(epochs[SIBLING])),
        (reached and misled <= 1.25, "a misleading source or prior costs a quarter more at most", cost),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the search-bench example")
    parser.add_argument("folder", type=Path, help="a folder for each family, with a CSV file for each task")
    parser.add_argument("--seeds", type=int, default=40)
    parser.add_argument("--syne-tune-seeds", type=int, default=3, help="each takes a minute for each task")
    parser.add_argument("--syne-tune-factor", type=int, default=4)
    parser.add_argument("--keep-peers", type=Path, metavar="FOLDER", help="store the peers' replays, or reuse them")
    arguments = parser.parse_args()
    cultivar = Cultivar(arguments.program)
    for name, family in read_families(arguments.folder).items():
        compare(name, family, cultivar, arguments)


if __name__ == "__main__":
    main()
