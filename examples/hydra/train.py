"""A Hydra script that knows nothing of Cultivar: it prints its score, and resumes from last.pt if that is there."""

import logging
from pathlib import Path

import hydra
import torch
from omegaconf import DictConfig

log = logging.getLogger(__name__)


def data(samples: int, seed: int) -> tuple[torch.Tensor, torch.Tensor]:
    inputs = torch.randn(samples, 16, generator=torch.Generator().manual_seed(seed))
    return inputs, inputs[:, :4].argmax(1)


@hydra.main(version_base="1.3", config_path=".", config_name="config")
def main(config: DictConfig) -> None:
    torch.manual_seed(config.seed)
    width = config.model.width
    model = torch.nn.Sequential(torch.nn.Linear(16, width), torch.nn.ReLU(), torch.nn.Linear(width, 4))
    optimizer = torch.optim.SGD(model.parameters())
    done, last = 0, Path("last.pt")
    if last.exists():
        state = torch.load(last)
        model.load_state_dict(state["model"])
        optimizer.load_state_dict(state["optimizer"])
        done = state["epoch"]
    for group in optimizer.param_groups:
        group["lr"] = config.optimizer.lr

    (inputs, labels), (held_out, answers) = data(config.samples, 0), data(1024, 1)
    for epoch in range(done + 1, config.epochs + 1):
        for batch in torch.randperm(config.samples).split(32):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(model(inputs[batch]), labels[batch]).backward()
            optimizer.step()
        accuracy = (model(held_out).argmax(1) == answers).float().mean().item()
        torch.save({"model": model.state_dict(), "optimizer": optimizer.state_dict(), "epoch": epoch}, last)
        log.info("epoch=%d accuracy=%.4f", epoch, accuracy)


if __name__ == "__main__":
    main()
