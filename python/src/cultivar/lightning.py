"""`Trainer(callbacks=[cultivar.lightning.Callback()])`"""

from __future__ import annotations

import importlib
import importlib.util
import sys
import warnings
from functools import partial
from pathlib import Path
from typing import Any

from ._collective import count
from ._errors import Error
from ._optimizers import Configuration
from ._reporter import Reporter

__all__ = ["Callback"]

_FILE = "checkpoint.ckpt"


def _package() -> Any:
    """Lightning has two names, whose classes don't mix."""
    chose_old = "pytorch_lightning" in sys.modules and "lightning.pytorch" not in sys.modules
    only_old = not importlib.util.find_spec("lightning") and importlib.util.find_spec("pytorch_lightning")
    return importlib.import_module("pytorch_lightning" if chose_old or only_old else "lightning.pytorch")


# As a Checkpoint it runs after the module's hooks and EarlyStopping, and the Trainer adds no ModelCheckpoint of its own.
_Checkpoint: Any = _package().callbacks.Checkpoint


class Callback(_Checkpoint):  # type: ignore[misc]
    """Restores `fit`, reports after each validation with a checkpoint on offer, and stops the Trainer when told to."""

    def __init__(self) -> None:
        self._reporter = Reporter()
        self._configuration: Configuration | None = None
        self._loaded: dict[str, Any] = {}
        self._frozen: dict[str, tuple[Any, str]] = {}
        self._seen: dict[str, Any] = {}
        self._plateau_metrics: dict[str, float] = {}
        self._step = self._reported_step = 0
        self._validated = self._epoch_is_over = False

    @property
    def told_to_leave(self) -> bool:
        """Whether Cultivar ended training: the trial is complete, stopped, paused or about to be cloned."""
        return self._reporter.left

    @property
    def state_key(self) -> str:
        return "cultivar"

    def state_dict(self) -> dict[str, Any]:
        return {
            "configuration": self._configuration and self._configuration.text,
            "plateau": self._plateau_metrics,
            "thawed": [name for name, (owner, switch) in self._frozen.items() if getattr(owner, switch)],
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self._loaded = state_dict

    def setup(self, trainer: Any, pl_module: Any, stage: str) -> None:
        if stage != "fit":
            return
        self._reporter.begin(
            trainer.world_size,
            "give the Trainer workers.replicas as num_nodes, and workers.processesPerPod as devices",
        )
        checkpoint = self._reporter.restore(_FILE)
        if checkpoint:
            _redirect_restore(trainer._checkpoint_connector, checkpoint, self._reporter.trial.restore_is_initial)
        trainer.strategy.setup = self._set_up_strategy

    def _set_up_strategy(self, trainer: Any) -> None:
        """No hook is early enough: in `on_fit_start`, a fine-tuning callback has restored the optimizers' groups."""
        del trainer.strategy.setup
        trainer.strategy.setup(trainer)
        schedulers = [config.scheduler for config in trainer.lr_scheduler_configs]
        self._configuration = Configuration(trainer.optimizers, schedulers, self._reporter.trial.params)
        self._frozen = _frozen(trainer.lightning_module)

    def on_train_start(self, trainer: Any, pl_module: Any) -> None:
        checkpoint = self._reporter.restore(_FILE)
        if checkpoint and not self._loaded and not self._reporter.trial.restore_is_initial:
            raise Error(
                f"Lightning didn't restore this callback from {checkpoint}: if the callback wrote that file, "
                "pass it to fit as ckpt_path; if not, start a new Experiment"
            )
        if trainer.ckpt_path and self._configuration:
            self._configuration.put_back(self._loaded.get("configuration"))
            # Lightning's fine-tuning callbacks freeze at every start, and thaw only in the one epoch.
            for name in self._frozen.keys() & self._loaded.get("thawed", ()):
                setattr(*self._frozen[name], True)
            for config in _due_plateaus(trainer, trainer.current_epoch):
                if config.monitor in self._loaded.get("plateau", ()):
                    config.scheduler.step(self._loaded["plateau"][config.monitor])
        self._step = self._reported_step = trainer.global_step

    def on_train_batch_end(self, trainer: Any, pl_module: Any, outputs: Any, batch: Any, batch_idx: int) -> None:
        stepped, self._step = trainer.global_step != self._step, trainer.global_step
        self._validated = False
        self._epoch_is_over = trainer.is_last_batch or batch_idx + 1 == trainer.num_training_batches
        if 0 <= trainer.max_steps <= trainer.global_step:
            # Makes Lightning validate, so that the last weights get a score.
            trainer.should_stop = True
            return
        # A checkpoint holds no half-accumulated gradients, and a resume skips a validation that was due.
        batches = batch_idx + 1 if trainer.check_val_every_n_epoch else trainer.fit_loop.total_batch_idx + 1
        validates = trainer.enable_validation and trainer.val_check_batch and batches % trainer.val_check_batch == 0
        reports = self._epoch_is_over or (validates and (trainer.check_val_every_n_epoch or 1) == 1)
        if stepped and not reports and self._reporter.interrupted(partial(_count, trainer)):
            self._reporter.save_and_leave(partial(_save, trainer), partial(_count, trainer))
            _stop(trainer)

    def on_validation_end(self, trainer: Any, pl_module: Any) -> None:
        if trainer.state.fn != "fit" or trainer.sanity_checking:
            return
        self._validated = True
        # Otherwise the epoch's own metrics are about to come.
        if not self._epoch_is_over and not _is_stopping(trainer):
            self._report(trainer, last=False)

    def on_train_epoch_end(self, trainer: Any, pl_module: Any) -> None:
        # Lightning steps these schedulers only after this hook, so a restore has to make up for it.
        metrics, epochs = trainer.callback_metrics, trainer.current_epoch + 1
        monitors = [config.monitor for config in _due_plateaus(trainer, epochs)]
        self._plateau_metrics = {name: float(metrics[name]) for name in monitors if name in metrics}
        if self._validated or not trainer.enable_validation:
            self._report(trainer, last=_is_stopping(trainer) or epochs == trainer.max_epochs)
        elif self._reporter.interrupted(partial(_count, trainer)):
            self._reporter.save_and_leave(partial(_save, trainer), partial(_count, trainer))
            _stop(trainer)
        self._plateau_metrics, self._seen = {}, dict(metrics)

    def on_train_end(self, trainer: Any, pl_module: Any) -> None:
        if not self.told_to_leave and trainer.global_step != self._reported_step:
            warnings.warn(
                f"the steps after {self._reported_step} were not validated, so Cultivar has neither their score nor "
                "their weights: let training end on a validation",
                stacklevel=1,
            )

    def _report(self, trainer: Any, last: bool) -> None:
        self._validated = False
        if self.told_to_leave:
            return
        # Lightning keeps a metric until it is logged again, and an old one would be taken for these weights' score.
        logged = dict(trainer.callback_metrics)
        metrics = {name: value for name, value in logged.items() if value is not self._seen.get(name)}
        if not metrics:
            raise Error("nothing was logged since the last report: call self.log with the objective in each validation")
        self._seen, self._reported_step = logged, trainer.global_step
        self._reporter.report(metrics, partial(_save, trainer), last, partial(_count, trainer))
        if self.told_to_leave:
            _stop(trainer)


def _redirect_restore(connector: Any, checkpoint: Path, is_initial: bool) -> None:
    """`fit` has chosen its ckpt_path before any hook runs. The trial's checkpoint is newer than one that it names."""

    def resume_start(_: object = None, *args: Any, **kwargs: Any) -> None:
        del connector.resume_start
        connector.resume_start(str(checkpoint), *args, **kwargs)
        if is_initial:
            # Another run's epochs and schedule are not this trial's, so Lightning is left nothing more to restore.
            connector.restore_model()
            connector.resume_start(None)
            connector.resume_end()

    connector.resume_start = resume_start


def _frozen(module: Any) -> dict[str, tuple[Any, str]]:
    """The weights and batch norms that don't learn, each with the attribute that would make it."""
    weights = {name: (weight, "requires_grad") for name, weight in module.named_parameters()}
    norms = {name: (part, "track_running_stats") for name, part in module.named_modules()}
    return {name: switch for name, switch in (weights | norms).items() if not getattr(*switch, True)}


def _due_plateaus(trainer: Any, epochs: int) -> list[Any]:
    configs = trainer.lr_scheduler_configs if trainer.lightning_module.automatic_optimization else []
    return [
        each for each in configs if each.reduce_on_plateau and each.interval == "epoch" and epochs % each.frequency == 0
    ]


def _save(trainer: Any, folder: Path) -> None:
    trainer.save_checkpoint(folder / _FILE, weights_only=False)


def _count(trainer: Any, flag: bool) -> int:
    return count(flag, trainer.world_size, trainer.strategy.root_device)


def _is_stopping(trainer: Any) -> bool:
    return bool(trainer.should_stop and trainer.fit_loop._can_stop_early)


def _stop(trainer: Any) -> None:
    # Either would overrule the stop.
    trainer.fit_loop.min_epochs, trainer.fit_loop.epoch_loop.min_steps = 0, None
    trainer.should_stop = True
