"""A run that is interrupted within an epoch, and resumed in a new process, ends with the very same checkpoint."""

import json
from itertools import product

from ..context import Context, require
from ..models import MODELS
from ..trainer import Script, Trainer, require_identical

JOB = {"train_examples": 256, "batch_size": 64, "eval_examples": 64, "epochs": 3, "schedule": "cosine", "seed": 1}
PRECISIONS = "float32", "bfloat16"


def check(context: Context) -> None:
    with Trainer(context) as first, Trainer(context) as second:
        for model, precision in product(MODELS, PRECISIONS):
            params, case = JOB | model | {"precision": precision}, f"{model['model']} in {precision}"
            whole = first.run(Script(params))
            saved = first.run(Script(params, interrupt_after=1)).checkpoints[-1]
            progress = json.loads((saved / "progress.json").read_text())
            require(progress["epoch"] == 1 and progress["position"] > 0, f"{case} did not stop within its second epoch")
            resumed = second.run(Script(params, restore=saved, iteration=1))
            require_identical(whole.checkpoints[-1], resumed.checkpoints[-1], f"{case} ends differently after a resume")
            require(resumed.metrics == whole.metrics[1:], f"{case} reports other metrics after a resume")
    context.note(f"bit-identical: {', '.join(model['model'] for model in MODELS)}, in {' and '.join(PRECISIONS)}")
