"""Report metrics and checkpoints to Cultivar.

    def train(trial: cultivar.Trial) -> None:
        if trial.restore_dir:
            load(trial.restore_dir)
        set_lr(trial.params["lr"])
        for epoch in range(trial.iteration, 100):
            train_one_epoch()
            trial.report({"accuracy": evaluate()}, save)

    cultivar.run(train, defaults={"lr": 0.1})

One report ends one iteration. When the trial is complete, stopped, paused or about to be cloned, the report raises
`Leave`. Outside a cluster the same program runs alone: reports are printed and nothing is saved.

`cultivar.tune` starts a search of such a function, and `cultivar.get` finds one again. They are in `cultivar.client`.
"""

from typing import TYPE_CHECKING, Any

from ._errors import Error, Leave
from ._process import current, run
from ._trial import Trial

if TYPE_CHECKING:
    from .client import Asha as Asha
    from .client import Best as Best
    from .client import Choice as Choice
    from .client import ClientError as ClientError
    from .client import Experiment as Experiment
    from .client import ExperimentFailed as ExperimentFailed
    from .client import Expression as Expression
    from .client import Float as Float
    from .client import Grid as Grid
    from .client import Int as Int
    from .client import Median as Median
    from .client import Normal as Normal
    from .client import Pb2 as Pb2
    from .client import Pbt as Pbt
    from .client import get as get
    from .client import tune as tune

__all__ = ["Error", "Leave", "Trial", "current", "run"]
__version__ = "0.2.0"

_OF_THE_CLIENT = (
    "Asha Best Choice ClientError Experiment ExperimentFailed Expression Float Grid Int Median Normal Pb2 Pbt get tune"
)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        """A trial has no use for the client, and the package that the agent brings doesn't have it."""
        if name not in _OF_THE_CLIENT.split():
            raise AttributeError(f"module 'cultivar' has no attribute {name!r}")
        try:
            from . import client
        except ImportError as error:
            raise AttributeError(f"cultivar.{name} starts searches, and is not at hand in a trial") from error
        return getattr(client, name)
