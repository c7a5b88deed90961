"""Starts searches and reads their results, by driving `kubectl-cultivar`. All these names are also `cultivar`'s."""

from ._errors import ClientError, ExperimentFailed
from ._experiment import Best, Experiment, get
from ._schedulers import Asha, Median, Pb2, Pbt
from ._space import Choice, Expression, Float, Grid, Int, Normal
from ._tune import tune

__all__ = [
    "Asha",
    "Best",
    "Choice",
    "ClientError",
    "Experiment",
    "ExperimentFailed",
    "Expression",
    "Float",
    "Grid",
    "Int",
    "Median",
    "Normal",
    "Pb2",
    "Pbt",
    "get",
    "tune",
]
