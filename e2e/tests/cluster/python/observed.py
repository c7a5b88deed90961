"""Runs the example's train.py unchanged, and notes what its optimizer really holds before and after each step.

--rank-0-reports: the other ranks never call report. --stall: rank 1 waits in its third step for an interrupt.
"""

import hashlib
import os
import runpy
import sys

import cultivar
import gates
from torch.optim.optimizer import register_optimizer_step_post_hook, register_optimizer_step_pre_hook

steps = 0


def digest(tensors):
    return hashlib.sha256(b"".join(tensor.detach().numpy().tobytes() for tensor in tensors)).hexdigest()[:16]


def state(optimizer):
    [group] = optimizer.param_groups
    momentum = [optimizer.state[weight]["momentum_buffer"] for weight in group["params"] if weight in optimizer.state]
    return {"weights": digest(group["params"]), "momentum": digest(momentum)}


def before_step(optimizer, *_):
    global before
    before = state(optimizer)


def after_step(optimizer, *_):
    global steps
    steps += 1
    trial = cultivar.current()
    restored = "CULTIVAR_RESTORE_DIR" in os.environ
    lr, launched = optimizer.param_groups[0]["lr"], "TORCHELASTIC_RUN_ID" in os.environ
    gates.note("steps", before=before, after=state(optimizer), lr=lr, torchrun=launched, worldSize=trial.world_size)
    (trial.output_dir / "rank").write_text(str(trial.rank))
    if "--stall" in sys.argv and trial.rank == 1 and steps == 3 and not restored:
        gates.reach("stalled")
        gates.wait_until(lambda: trial.interrupted)


register_optimizer_step_pre_hook(before_step)
register_optimizer_step_post_hook(after_step)
if "--rank-0-reports" in sys.argv and os.environ["RANK"] != "0":
    cultivar.Trial.report = lambda *_, **__: None
runpy.run_path("/app/train.py", run_name="__main__")
