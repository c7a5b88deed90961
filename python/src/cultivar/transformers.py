"""`trainer.add_callback(cultivar.transformers.Callback(trainer))`"""

from __future__ import annotations

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from transformers import TrainerCallback
from transformers.trainer_utils import SaveStrategy

from . import _weights
from ._collective import count
from ._errors import Error
from ._optimizers import Configuration
from ._reporter import Reporter

__all__ = ["Callback"]

_RECORD = "cultivar.json"


class Callback(TrainerCallback):  # type: ignore[misc]
    """Restores `train`, reports after each evaluation with a checkpoint on offer, and stops the Trainer when told to.

    It takes the Trainer because a callback's hooks can neither restore nor save on demand.
    """

    def __init__(self, trainer: Any) -> None:
        self._trainer = trainer
        self._reporter = Reporter()
        self._configuration: Configuration | None = None
        self._resumed_from: str | None = None
        self._base: _weights.Base | None = None
        self._has_initial_weights = False
        self._logs: dict[str, object] = {}
        self._evaluated = False
        self._reported_step = 0
        trainer.train = partial(self._train, trainer.train)
        trainer._load_from_checkpoint = partial(self._load_weights, trainer._load_from_checkpoint)
        trainer._load_optimizer_and_scheduler = partial(self._load, trainer._load_optimizer_and_scheduler)
        trainer._maybe_log_save_evaluate = partial(self._after_step, trainer._maybe_log_save_evaluate)

    @property
    def told_to_leave(self) -> bool:
        """Whether Cultivar ended training: the trial is complete, stopped, paused or about to be cloned."""
        return self._reporter.left

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._reported_step, self._base = state.global_step, _weights.Base(self._trainer.model)
        if self._resumed_from is None:
            if self._reporter.trial.restore_dir and not self._has_initial_weights:
                raise Error(
                    "the Trainer didn't restore the trial's checkpoint: pass resume_from_checkpoint on in your "
                    "subclass, and call `train` on the Trainer that the callback was given"
                )
            self._configuration = self._configure()
            return
        file = Path(self._resumed_from, _RECORD)
        record = json.loads(file.read_text()) if file.exists() else {}
        if args.max_steps <= 0 and record.get("batch", _batch(args)) != _batch(args):
            raise Error(
                f"a step had {record['batch']} samples and now has {_batch(args)}, so the Trainer would miscount the "
                "epochs that are done: set max_steps, or make the batch size `mutable: false`"
            )
        assert self._configuration, "taken when the checkpoint was loaded"
        self._configuration.put_back(record.get("configuration"))
        # The restored state has the older run's intervals.
        state.compute_steps(args, state.max_steps)

    def on_log(self, args: Any, state: Any, control: Any, logs: Any = None, **_: Any) -> None:
        self._logs.update(logs or {})

    def on_evaluate(self, args: Any, state: Any, control: Any, metrics: Any = None, **_: Any) -> None:
        self._logs.update(metrics or {})
        self._evaluated = True

    def on_step_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        # What was measured so far is of other weights.
        self._logs, self._evaluated = {}, False

    def on_epoch_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if self.told_to_leave:
            control.should_evaluate = False
        elif control.should_training_stop and state.global_step != self._reported_step:
            # So that the last weights get a score.
            control.should_evaluate = True

    def _train(self, train: Callable[..., Any], resume_from_checkpoint: Any = None, *args: Any, **kwargs: Any) -> Any:
        trainer = self._trainer
        if self not in trainer.callback_handler.callbacks:
            raise Error("the callback was made but not added: write trainer.add_callback(Callback(trainer))")
        _check(trainer.args)
        self._reporter.begin(
            trainer.args.world_size, "on CPUs set use_cpu=True, and let a launcher start one process for each rank"
        )
        # Its own checkpoints would be stored a second time, as artifacts.
        trainer.args.save_strategy = SaveStrategy.NO
        if self._reporter.trial.restore_is_initial:
            if trainer.model_init:
                # `train` makes the model anew.
                make = trainer.call_model_init
                trainer.call_model_init = lambda *given: self._with_initial_weights(make(*given))
            else:
                self._with_initial_weights(trainer.model)
            return train(None, *args, **kwargs)
        state = self._reporter.restore("trainer_state.json")
        return train(str(state.parent) if state else resume_from_checkpoint, *args, **kwargs)

    def _with_initial_weights(self, model: Any) -> Any:
        """Another run's steps and schedule are not this trial's."""
        self._trainer._load_from_checkpoint(str(self._reporter.trial.restore_dir), model)
        self._has_initial_weights = True
        return model

    def _load_weights(self, load: Callable[..., Any], folder: str, model: Any = None) -> None:
        if self._trainer.is_fsdp_enabled:
            # Its weights are views of shards, which don't show whether they were written.
            load(folder, model)
        else:
            whole = self._trainer.model if model is None else model
            _weights.restore(whole, folder, partial(load, folder, model), self._reporter.trial.restore_is_initial)

    def _load(self, load: Callable[..., Any], checkpoint: str | None) -> None:
        self._configuration, self._resumed_from = self._configure(), checkpoint
        load(checkpoint)

    def _configure(self) -> Configuration:
        scheduler = getattr(self._trainer.lr_scheduler, "scheduler", self._trainer.lr_scheduler)
        return Configuration([self._trainer.optimizer], [scheduler], self._reporter.trial.params)

    def _after_step(self, evaluate: Callable[..., Any], *args: Any, **kwargs: Any) -> None:
        """Runs where the Trainer would save: every data set is evaluated, and a plateau scheduler has stepped."""
        evaluate(*args, **kwargs)
        trainer, reporter = self._trainer, self._reporter
        state, control = trainer.state, trainer.control
        if reporter.left or state.global_step == self._reported_step:
            return
        if self._evaluated:
            self._reported_step = state.global_step
            reporter.report(self._logs, self._save, control.should_training_stop, self._count)
        elif not self._evaluation_follows() and reporter.interrupted(self._count):
            reporter.save_and_leave(self._save, self._count)
        if reporter.left:
            control.should_training_stop = True

    def _evaluation_follows(self) -> bool:
        """A resume would skip it."""
        args, epoch = self._trainer.args, float(self._trainer.state.epoch)
        ends_epoch = args.eval_strategy == "epoch" and epoch.is_integer() and args.eval_delay <= epoch
        return bool(ends_epoch or self._trainer.control.should_training_stop)

    def _save(self, folder: Path) -> None:
        trainer, args = self._trainer, self._trainer.args
        own = args.output_dir, args.push_to_hub
        args.output_dir, args.push_to_hub = str(folder), False
        try:
            trainer._save_checkpoint(trainer.model_wrapped, None)
        finally:
            args.output_dir, args.push_to_hub = own
        # Without the step's folder, `from_pretrained` reads the checkpoint as it is.
        for nested in list(folder.glob("checkpoint-*")):
            for entry in list(nested.iterdir()):
                entry.rename(folder / entry.name)
            nested.rmdir()
        assert self._configuration and self._base, "taken when training began"
        self._base.check_saved(folder)
        (folder / _RECORD).write_text(json.dumps({"configuration": self._configuration.text, "batch": _batch(args)}))

    def _count(self, flag: bool) -> int:
        return count(flag, self._trainer.args.world_size, self._trainer.accelerator.device)


def _batch(args: Any) -> int:
    return int(args.train_batch_size * args.gradient_accumulation_steps * args.world_size)


def _check(args: Any) -> None:
    if args.eval_strategy == "no":
        raise Error('each evaluation is a report, and there are none: set eval_strategy to "epoch" or "steps"')
    if args.save_only_model:
        raise Error("with save_only_model, a resume would start the optimizer and its schedule anew: turn it off")
    if args.load_best_model_at_end:
        raise Error(
            "load_best_model_at_end would find no checkpoint, because Cultivar keeps them: turn it off, and take the "
            "best one from the store"
        )
