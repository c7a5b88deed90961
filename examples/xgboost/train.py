"""Boosted trees on synthetic data. The callback restores, reports, saves and stops."""

import cultivar
import cultivar.xgboost
import numpy
import xgboost


def data(samples: int, seed: int) -> xgboost.DMatrix:
    inputs = numpy.random.default_rng(seed).normal(size=(samples, 8))
    return xgboost.DMatrix(inputs, inputs[:, 0] * inputs[:, 1] + inputs[:, 2] > 0)


def train(trial: cultivar.Trial) -> None:
    rounds = trial.params["rounds"]
    xgboost.train(
        {"objective": "binary:logistic", "seed": trial.seed, **trial.params["booster"]},
        data(4000, 0),
        rounds,
        evals=[(data(1000, 1), "valid")],
        verbose_eval=False,
        callbacks=[cultivar.xgboost.Callback(rounds, every=10)],
    )


if __name__ == "__main__":
    cultivar.run(train, defaults={"rounds": 90, "booster.eta": 0.3, "booster.max_depth": 4})
