"""How the ranks of a PyTorch framework agree."""

from __future__ import annotations

import torch

_last_work: object = None


def count(flag: bool, world_size: int, device: torch.device) -> int:
    """On how many ranks `flag` is true."""
    global _last_work
    if world_size == 1:
        return int(flag)
    total = torch.tensor(int(flag), device=device)
    # Unless this is kept, Gloo's thread frees the tensor. That takes the GIL, which aborts a process that is exiting.
    _last_work = work = torch.distributed.all_reduce(total, async_op=True)
    work.wait()
    return int(total)
