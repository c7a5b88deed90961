"""A Lightning classifier on synthetic data. The callback restores, reports, saves and stops."""

import os
from typing import Any

import cultivar
import cultivar.lightning
import lightning
import torch
from torch.utils.data import DataLoader, TensorDataset


class Classifier(lightning.LightningModule):
    def __init__(self, lr: float, momentum: float) -> None:
        super().__init__()
        self.save_hyperparameters()
        self.layers = torch.nn.Sequential(torch.nn.Linear(16, 64), torch.nn.ReLU(), torch.nn.Linear(64, 4))

    def training_step(self, batch: list[torch.Tensor]) -> torch.Tensor:
        inputs, labels = batch
        return torch.nn.functional.cross_entropy(self.layers(inputs), labels)

    def validation_step(self, batch: list[torch.Tensor]) -> None:
        inputs, labels = batch
        # Rank 0's metrics count, so they must cover every rank's share of the data.
        self.log("accuracy", (self.layers(inputs).argmax(1) == labels).float().mean(), sync_dist=True)

    def configure_optimizers(self) -> Any:
        optimizer = torch.optim.SGD(self.parameters(), lr=self.hparams.lr, momentum=self.hparams.momentum)
        return [optimizer], [torch.optim.lr_scheduler.ExponentialLR(optimizer, gamma=0.9)]


def data(samples: int, seed: int) -> TensorDataset:
    inputs = torch.randn(samples, 16, generator=torch.Generator().manual_seed(seed))
    return TensorDataset(inputs, inputs[:, :4].argmax(1))


def train(trial: cultivar.Trial) -> None:
    lightning.seed_everything(trial.seed)
    devices = int(os.environ.get("LOCAL_WORLD_SIZE", "1"))
    trainer = lightning.Trainer(
        max_epochs=trial.params["epochs"],
        num_nodes=trial.world_size // devices,
        devices=devices,
        strategy="ddp" if trial.world_size > 1 else "auto",
        logger=False,
        enable_progress_bar=False,
        callbacks=[cultivar.lightning.Callback()],
    )
    model = Classifier(trial.params["lr"], trial.params["momentum"])
    trainer.fit(model, DataLoader(data(2048, 0), 128, shuffle=True), DataLoader(data(512, 1), 128))


if __name__ == "__main__":
    cultivar.run(train, defaults={"lr": 0.1, "momentum": 0.9, "epochs": 10})
