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
"""

from ._errors import Error, Leave
from ._process import current, run
from ._trial import Trial

__all__ = ["Error", "Leave", "Trial", "current", "run"]
__version__ = "0.1.0"
