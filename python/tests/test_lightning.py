"""The Lightning callback, judged by what the optimizer really used."""

from frameworks import INITIAL, FrameworkTest, reports

# isort: split
import cultivar.lightning
import lightning
import torch
from torch.optim import lr_scheduler as schedulers
from torch.utils.data import DataLoader

BATCHES = 4
SCHEDULES = {
    "none": lambda o, p: None,
    "step": lambda o, p: schedulers.StepLR(o, 3, p["gamma"]),
    "cosine": lambda o, p: schedulers.CosineAnnealingLR(o, 20),
    "cycle": lambda o, p: schedulers.OneCycleLR(o, p["lr"], total_steps=20),
    "lambda": lambda o, p: schedulers.LambdaLR(o, lambda step: p["gamma"] ** step),
    "sequence": lambda o, p: schedulers.SequentialLR(
        o, [schedulers.LinearLR(o, total_iters=3), schedulers.CosineAnnealingLR(o, 20)], [3]
    ),
    "chain": lambda o, p: schedulers.ChainedScheduler([schedulers.ConstantLR(o), schedulers.ExponentialLR(o, 0.9)]),
}
DONOR = {"lr": 0.1, "momentum": 0.9, "gamma": 0.5, "schedule": "none"}


class Module(lightning.LightningModule):
    def __init__(self, params):
        super().__init__()
        self.params = params
        self.weight = torch.nn.Parameter(torch.ones(1))

    def training_step(self, batch):
        return (self.weight**2).sum()

    def validation_step(self, batch):
        self.log("weight", self.weight.sum())
        self.log("flat", 1.0)
        if self.current_epoch == 0:
            self.log("once", 1.0)

    def on_train_epoch_end(self):
        self.log("steps", float(self.global_step))

    def configure_optimizers(self):
        params = self.params
        optimizer = torch.optim.SGD(self.parameters(), lr=params["lr"], momentum=params["momentum"])
        if params["schedule"] == "plateau":
            scheduler = schedulers.ReduceLROnPlateau(optimizer, factor=0.5, patience=0)
            return [optimizer], [{"scheduler": scheduler, "monitor": "flat"}]
        if params["schedule"] == "two":
            return [optimizer], [SCHEDULES[name](optimizer, params) for name in ["step", "cosine"]]
        scheduler = SCHEDULES[params["schedule"]](optimizer, params)
        return [optimizer], [{"scheduler": scheduler, "interval": "step"}] if scheduler else []


class Finetuned(Module):
    def __init__(self, params):
        super().__init__(params)
        self.backbone = torch.nn.Sequential(torch.nn.Linear(1, 1), torch.nn.BatchNorm1d(1))
        torch.nn.init.ones_(self.backbone[0].weight)
        torch.nn.init.zeros_(self.backbone[0].bias)

    def training_step(self, batch):
        return super().training_step(batch) + self.backbone(torch.tensor([[1.0], [3.0]]))[0, 0] ** 2

    def configure_optimizers(self):
        return torch.optim.SGD([self.weight], lr=self.params["lr"], momentum=self.params["momentum"])


class Thawing(lightning.pytorch.callbacks.BackboneFinetuning):
    def freeze_before_training(self, pl_module):
        # The stock callback never freezes a batch norm.
        self.freeze(pl_module.backbone, train_bn=False)


def fit(ckpt_path=None, callbacks=(), module=Module, **options):
    options = {"max_epochs": 4, "logger": False, "enable_progress_bar": False, "enable_model_summary": False} | options
    trainer = lightning.Trainer(accelerator="cpu", callbacks=[cultivar.lightning.Callback(), *callbacks], **options)
    trainer.fit(module(cultivar.current().params), DataLoader(range(BATCHES)), DataLoader([0]), ckpt_path=ckpt_path)
    return trainer


class Lightning(FrameworkTest):
    def steps(self, params, *args, interrupt_at=None, options=None, **variables):
        with self.trial(*args, params=params, **variables) as self.last, self.optimizer_steps(interrupt_at) as steps:
            self.trainer = fit(**options or {})
        return steps

    def weights(self):
        return [report["metrics"]["weight"] for report in reports(self.last)]

    def test_each_epoch_is_one_report_of_fresh_metrics_and_nothing_unwanted_is_written(self):
        self.steps(DONOR)
        sent = reports(self.last)
        self.assertEqual([report["metrics"]["steps"] for report in sent], [4, 8, 12, 16])
        self.assertEqual([report["last"] for report in sent], [False, False, False, True])
        self.assertEqual(["once" in report["metrics"] for report in sent], [True, False, False, False])
        self.assertEqual({report["offer"] for report in sent}, {"lazy"})
        self.assertEqual(list(self.output.iterdir()), [])

    def test_fit_returns_when_told_to_leave_whatever_min_epochs_says(self):
        steps = self.steps(DONOR, self.leaves_after(1)[0], options={"min_epochs": 3, "min_steps": 12})
        self.assertEqual(len(steps), BATCHES)
        self.assertTrue(self.trainer.state.finished and self.trainer.checkpoint_callback.told_to_leave)

    def test_a_clone_steps_as_a_trial_that_always_had_its_values(self):
        for schedule in [*SCHEDULES, "plateau"]:
            with self.subTest(schedule):
                donor = DONOR | {"schedule": schedule}
                clone = donor | {"lr": 0.025, "momentum": 0.5, "gamma": 0.8}
                replies, saved = self.leaves_after(2)
                self.steps(donor, replies)
                self.assertEqual(self.steps(clone, restore=saved), self.steps(clone)[2 * BATCHES :])

    def test_a_resume_ends_with_the_same_weights_from_wherever_it_left(self):
        params = DONOR | {"schedule": "cosine"}
        for options, iterations, interrupt_at in [
            ({}, 2, None),
            ({}, 2, 6),
            ({}, 2, 8),
            ({"accumulate_grad_batches": 2}, 2, 3),
            ({"val_check_interval": 2}, 3, None),
            ({"check_val_every_n_epoch": 2}, 1, 4),
            ({"max_steps": 14, "max_epochs": -1}, 2, None),
        ]:
            with self.subTest(options=options, interrupt_at=interrupt_at):
                whole, weights = self.steps(params, options=options), self.weights()
                self.assertTrue(reports(self.last)[-1]["last"])
                replies, saved = self.leaves_after(iterations)
                first = self.steps(params, replies, interrupt_at=interrupt_at, options=options)
                before = self.weights()
                self.assertEqual(len(first), interrupt_at or len(first))
                self.assertEqual(first + self.steps(params, restore=saved, options=options), whole)
                self.assertEqual(before + self.weights(), weights)

    def test_the_trials_values_and_checkpoint_outrank_a_ckpt_path(self):
        replies, saved = self.leaves_after(1)
        self.steps(DONOR, replies)
        start = {"ckpt_path": saved / "checkpoint.ckpt"}
        replies, later = self.leaves_after(2)
        steps = self.steps(DONOR | {"lr": 0.01}, replies, options=start)
        self.assertEqual([step["lr"] for step in steps], [0.01] * 2 * BATCHES)
        self.assertEqual(len(self.steps(DONOR, restore=later, options=start)), BATCHES)

    def test_an_initial_checkpoint_gives_its_weights_and_every_epoch_is_still_to_come(self):
        params = DONOR | {"schedule": "cosine"}
        whole, from_one = self.steps(params), self.weights()
        replies, saved = self.leaves_after(3)
        self.steps(DONOR | {"lr": 0.01}, replies)
        start = self.weights()[-1]
        for options in [{}, {"ckpt_path": saved / "checkpoint.ckpt"}]:
            self.assertEqual(self.steps(params, restore=saved, options=options, **INITIAL), whole)
            # The loss is quadratic, so with a new optimizer each weight is in proportion to the first.
            torch.testing.assert_close(self.weights(), [start * weight for weight in from_one], rtol=1e-4, atol=1e-6)

        weights = self.weights()
        replies, own = self.leaves_after(1)
        first = self.steps(params, replies, restore=saved, interrupt_at=2, **INITIAL)
        self.assertEqual(first + self.steps(params, restore=own), whole)
        self.assertEqual(self.weights(), weights)

    def test_an_initial_checkpoint_need_not_be_the_callbacks_but_must_fit(self):
        folder = self.new_folder()

        def start_from(**weights):
            content = {"state_dict": weights, "pytorch-lightning_version": lightning.__version__}
            torch.save(content, folder / "checkpoint.ckpt")
            self.steps(DONOR | {"lr": 0}, restore=folder, **INITIAL)

        with self.assertRaisesRegex(cultivar.Error, "initialCheckpoint has no checkpoint.ckpt"):
            self.steps(DONOR, restore=folder, **INITIAL)
        start_from(weight=torch.tensor([7.0]))
        self.assertEqual(self.weights(), [7] * 4)
        with self.assertRaisesRegex(RuntimeError, "Missing key"):
            start_from(other=torch.tensor([7.0]))

    def test_a_backbone_that_was_thawed_goes_on_training_and_a_clone_has_its_own_rate_or_is_refused(self):
        def steps(params, *args, **variables):
            thawing = Thawing(2, train_bn=False)
            return self.steps(params, *args, options={"module": Finetuned, "callbacks": [thawing]}, **variables)

        steps(DONOR)
        whole, clone = self.trainer.lightning_module.state_dict(), DONOR | {"lr": 0.025}
        (early, before), (late, after) = self.leaves_after(1), self.leaves_after(3)
        steps(DONOR, early)
        self.assertEqual(steps(clone, restore=before), steps(clone)[BATCHES:])
        steps(DONOR, late)
        steps(DONOR, restore=after)
        self.assertTrue(self.trainer.lightning_module.backbone[0].weight.requires_grad)
        for name in ["weight", "backbone.1.running_mean"]:
            torch.testing.assert_close(self.trainer.lightning_module.state_dict()[name], whole[name])
        with self.assertRaisesRegex(cultivar.Error, "added a parameter group"):
            steps(clone, restore=after)

    def test_early_stopping_makes_the_report_the_last(self):
        self.steps(DONOR, options={"callbacks": [lightning.pytorch.callbacks.EarlyStopping("flat", patience=1)]})
        self.assertEqual([report["last"] for report in reports(self.last)], [False, True])

    def test_what_cannot_be_done_right_names_the_way_out(self):
        replies, saved = self.leaves_after(1)
        two = DONOR | {"schedule": "two"}
        self.steps(two, replies)
        self.assertEqual(self.steps(two | {"momentum": 0.1}, restore=saved)[0]["momentum"], 0.1)
        with self.assertRaisesRegex(cultivar.Error, "SequentialLR"):
            self.steps(two | {"lr": 0.2}, restore=saved)
        with self.assertRaisesRegex(cultivar.Error, "has no checkpoint.ckpt"):
            self.steps(DONOR, restore=self.new_folder())
        with self.assertRaisesRegex(cultivar.Error, "num_nodes"):
            self.steps(DONOR, WORLD_SIZE="2")
        with self.trial(params=DONOR), self.assertRaisesRegex(cultivar.Error, "two trainings"):
            fit()
            fit()
