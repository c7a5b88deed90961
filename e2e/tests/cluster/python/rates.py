"""Runs a script unchanged, and notes the rate and the weights that its optimizer really has at each step.

--tiny-model: first writes a language model to /tmp/model, because nodes can download none.
"""

import runpy
import sys

import gates
from torch.optim.optimizer import register_optimizer_step_pre_hook


def note(optimizer, *_):
    group = optimizer.param_groups[0]
    gates.note("steps", lr=group["lr"], weights=sum(weight.sum().item() for weight in group["params"]))


if "--tiny-model" in sys.argv:
    import tiny_llama

    tiny_llama.write("/tmp/model")
register_optimizer_step_pre_hook(note)
runpy.run_path(sys.argv[1], run_name="__main__")
