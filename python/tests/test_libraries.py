"""With real numpy and PyTorch. One script, because importing them takes seconds."""

from harness import CONTINUE, ScriptTest

SCRIPT = """
    import numpy as np, torch

    trial = cultivar.current(defaults={"lr": 0.1})
    trial.report({
        "f16": np.float16(0.5), "f32": np.float32("nan"), "f64": np.float64(0.25), "long": np.longdouble(2),
        "int": np.int64(2**62 + 1), "bool": np.bool_(True), "text": np.str_("a"), "array": np.array([[3.0]]),
    })
    trial.report({
        "loss": torch.ones(1, requires_grad=True) * 0.5, "bf16": torch.tensor(2.0, dtype=torch.bfloat16),
        "count": torch.tensor([1, 2]).sum(), "inf": torch.tensor(-torch.inf), "each": list(torch.arange(2)),
    })
    try:
        trial.report({"loss": torch.zeros(32)})
    except TypeError as error:
        print(error)

    class Rates(torch.utils.data.Dataset):
        def __getitem__(self, index):
            return trial.interrupted or trial.params["lr"]

    trial.report({"loaded": sum(torch.utils.data.DataLoader(Rates(), sampler=range(2), num_workers=1))})
    torch.save(trial.params, "params.pt")
    print(torch.load("params.pt", weights_only=True))
"""


class Libraries(ScriptTest):
    def test_scalars_data_loaders_and_saved_parameters(self):
        agent = self.agent(*[CONTINUE] * 3)
        lines = self.succeed(SCRIPT, agent)
        shape = "the metric 'loss' has the shape (32,): reduce it to one number, or pass its .tolist()"
        self.assertEqual(lines, [shape, "{'lr': 0.1}"])
        numpy = {
            "f16": 0.5,
            "f32": "NaN",
            "f64": 0.25,
            "long": 2.0,
            "int": 2**62 + 1,
            "bool": True,
            "text": "a",
            "array": 3.0,
        }
        torch = {"loss": 0.5, "bf16": 2.0, "count": 3, "inf": "-Infinity", "each": [0, 1]}
        # As text, which tells 3 from 3.0 and True from 1.
        self.assertEqual(repr(agent.metrics()), repr([numpy, torch, {"loaded": 0.2}]))
        self.assertEqual(agent.connections, 1)
