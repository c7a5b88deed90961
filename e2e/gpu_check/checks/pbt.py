"""PBT runs on the local runner, and a clone ends as if one run had changed from the donor's parameters to its own."""

import json

from ..context import Context, require
from ..runner import Runner
from ..trainer import Script, Trainer, require_identical

TRIALS, INTERVAL, ITERATIONS = 4, 2, 4
JOB = {"hidden": 64, "dropout": 0.1, "train_examples": 1024, "batch_size": 64, "eval_examples": 256}
SPEC = {
    "parameters": [{"name": "lr", "float": {"min": 0.00001, "max": 0.003, "log": True}}],
    "search": {"samples": TRIALS, "seed": 1},
    "scheduler": {"pbt": {"interval": INTERVAL}},
    "stop": {"iterations": ITERATIONS},
}


def check(context: Context) -> None:
    trials = Runner(context, "pbt", TRIALS, JOB, SPEC).wait(expected=0)
    phases = [trial.record["phase"] for trial in trials]
    require(set(phases) == {"Succeeded"}, f"the trials ended as {', '.join(phases)}")
    cloned = [trial for trial in trials if trial.clones]
    require(cloned, "no trial was cloned")

    with Trainer(context) as trainer:
        for trial in cloned:
            (clone,) = trial.clones
            require(clone["parameters"]["lr"] != clone["donorParameters"]["lr"], "the clone has its donor's lr")
            donor = next(it for it in trials if it.record["trial"] == clone["donor"]["trial"])
            seed = json.loads((donor.last_checkpoint() / "progress.json").read_text())["seed"]
            start = trainer.run(Script(clone["donorParameters"] | {"seed": seed, "epochs": INTERVAL}))
            end = trainer.run(Script(clone["parameters"] | {"epochs": ITERATIONS}, start.checkpoints[-1], INTERVAL))
            require_identical(trial.last_checkpoint(), end.checkpoints[-1], "the clone differs from its replay")
            context.note(
                f"{TRIALS} trials; a clone went from loss {clone['score']:.3f} to {trial.rows[-1]['loss']:.3f}, "
                "bit-identical to its replay"
            )
