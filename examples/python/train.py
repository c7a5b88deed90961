"""An ordinary PyTorch DDP script. It runs under Cultivar, under torchrun, or alone as `python train.py`."""

import os
from pathlib import Path

import cultivar
import torch
import torch.distributed as dist
from torch import nn
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset

DEFAULTS = {"lr": 0.05, "momentum": 0.9, "weight_decay": 0.0, "batch_size": 64, "epochs": 5}


def load_data() -> tuple[TensorDataset, TensorDataset]:
    """Points labelled by a random network, so that there is nothing to download."""
    random = torch.Generator().manual_seed(0)
    points, first, second = (torch.randn(shape, generator=random) for shape in [(5000, 16), (16, 8), (8, 4)])
    labels = ((points @ first).tanh() @ second).argmax(dim=1)
    return TensorDataset(points[:4096], labels[:4096]), TensorDataset(points[4096:], labels[4096:])


# Outside `train`, so that a reused process does this once for all its trials.
TRAINING, VALIDATION = load_data()
DEVICE = torch.device(f"cuda:{os.environ.get('LOCAL_RANK', '0')}" if torch.cuda.is_available() else "cpu")


def join_ranks() -> None:
    # A reused process still has its last trial's group.
    if dist.is_initialized():
        dist.destroy_process_group()
    backend = "nccl" if DEVICE.type == "cuda" else "gloo"
    if "MASTER_ADDR" in os.environ:
        dist.init_process_group(backend)
    else:
        dist.init_process_group(backend, store=dist.HashStore(), rank=0, world_size=1)


def any_rank(flag: bool) -> bool:
    flags = torch.tensor(int(flag), device=DEVICE)
    dist.all_reduce(flags, dist.ReduceOp.MAX)
    return bool(flags)


@torch.no_grad()
def accuracy(model: nn.Module) -> torch.Tensor:
    points, labels = (tensor.to(DEVICE) for tensor in VALIDATION.tensors)
    return (model(points).argmax(dim=1) == labels).float().mean()


def train(trial: cultivar.Trial) -> None:
    join_ranks()
    torch.manual_seed(trial.seed)
    model = nn.Sequential(nn.Linear(16, 64), nn.ReLU(), nn.Linear(64, 4)).to(DEVICE)
    optimizer = torch.optim.SGD(model.parameters())
    batches_done = 0

    if trial.restore_dir:
        state = torch.load(trial.restore_dir / "state.pt", map_location=DEVICE)
        model.load_state_dict(state["model"])
        optimizer.load_state_dict(state["optimizer"])
        batches_done = state["batches_done"]
    # After loading: a clone's checkpoint holds its donor's values.
    for group in optimizer.param_groups:
        group.update({name: trial.params[name] for name in ["lr", "momentum", "weight_decay"]})

    def save(folder: Path) -> None:
        # The ranks are alike, and each of them is restored rank 0's files.
        if trial.rank == 0:
            state = {"model": model.state_dict(), "optimizer": optimizer.state_dict(), "batches_done": batches_done}
            torch.save(state, folder / "state.pt")

    replica = nn.parallel.DistributedDataParallel(model)
    sampler = DistributedSampler(TRAINING, seed=trial.seed)
    loader = DataLoader(TRAINING, trial.params["batch_size"], sampler=sampler)
    for epoch in range(trial.iteration, trial.params["epochs"]):
        sampler.set_epoch(epoch)
        for index, (points, labels) in enumerate(loader):
            if index < batches_done:
                continue
            # Ranks may see the flag on different steps. One that left alone would strand the others in a collective.
            if any_rank(trial.interrupted):
                trial.save_and_leave(save)
            loss = nn.functional.cross_entropy(replica(points.to(DEVICE)), labels.to(DEVICE))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            batches_done += 1
        batches_done = 0
        trial.report({"accuracy": accuracy(model), "loss": loss}, save, last=epoch + 1 == trial.params["epochs"])


if __name__ == "__main__":
    if DEVICE.type == "cuda":
        torch.cuda.set_device(DEVICE)
    cultivar.run(train, defaults=DEFAULTS)
    dist.destroy_process_group()
