"""A small model of each kind, with dropout so that the device's random numbers count too."""

from .context import Params

MODELS: list[Params] = [
    {"model": "mlp", "hidden": [96, 48], "dropout": 0.1},
    {"model": "convnet", "channels": [8, 16], "hidden": [48], "dropout": 0.1},
    {"model": "resnet", "channels": [8, 16], "dropout": 0.1},
]
