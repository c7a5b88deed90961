"""A training loop for `accelerate launch`, on synthetic data."""

from pathlib import Path

import accelerate
import cultivar
import torch
from torch.utils.data import DataLoader, TensorDataset


def data(samples: int, seed: int) -> TensorDataset:
    inputs = torch.randn(samples, 16, generator=torch.Generator().manual_seed(seed))
    return TensorDataset(inputs, inputs[:, :4].argmax(1))


def train(trial: cultivar.Trial) -> None:
    accelerator = accelerate.Accelerator(cpu=not torch.cuda.is_available())
    if accelerator.num_processes != trial.world_size:
        raise RuntimeError(f"the trial has {trial.world_size} ranks, and Accelerate {accelerator.num_processes}")
    accelerate.utils.set_seed(trial.seed)
    network = torch.nn.Sequential(torch.nn.Linear(16, 64), torch.nn.ReLU(), torch.nn.Linear(64, 4))
    model, optimizer, batches = accelerator.prepare(
        network, torch.optim.SGD(network.parameters(), momentum=0.9), DataLoader(data(2048, 0), 128, shuffle=True)
    )
    if trial.restore_dir:
        accelerator.load_state(str(trial.restore_dir), map_location="cpu")
    # After loading, which brings the saved rate back.
    for group in optimizer.param_groups:
        group["lr"] = trial.params["lr"]

    def save(folder: Path) -> None:
        accelerator.save_state(str(folder))

    held_out, answers = (tensor.to(accelerator.device) for tensor in data(512, 1).tensors)
    epochs = trial.params["epochs"]
    for epoch in range(trial.iteration, epochs):
        batches.set_epoch(epoch)
        for inputs, labels in batches:
            optimizer.zero_grad()
            accelerator.backward(torch.nn.functional.cross_entropy(model(inputs), labels))
            optimizer.step()
        with torch.no_grad():
            accuracy = (network(held_out).argmax(1) == answers).float().mean()
        trial.report({"accuracy": accuracy, "processes": accelerator.num_processes}, save, last=epoch + 1 == epochs)


if __name__ == "__main__":
    cultivar.run(train, defaults={"lr": 0.1, "epochs": 10})
    if torch.distributed.is_initialized():
        torch.distributed.destroy_process_group()
