"""Seeded IDX files in the shape of Fashion-MNIST's, which a GPU machine may not have."""

import random
import struct
from pathlib import Path

SIDE, CLASSES = 28, 10
# The trainer keeps the last twelfth of the training file for validation.
TRAINING, VALIDATION, TEST = 27_500, 2500, 500
# Far above the 0.1 of a guess, and reached within some dozens of steps.
LEARNT_ACCURACY = 0.5


def write(folder: Path) -> None:
    """Noise, in which two brighter rows give the class away."""
    folder.mkdir()
    dice = random.Random(1)
    dim, brighten = bytes(value * 5 // 8 for value in range(256)), bytes(min(value + 64, 255) for value in range(256))
    for split, count in ("train", TRAINING + VALIDATION), ("t10k", TEST):
        labels = bytes(dice.choices(range(CLASSES), k=count))
        pixels = bytearray(dice.randbytes(count * SIDE * SIDE).translate(dim))
        for image, label in enumerate(labels):
            start = (image * SIDE + 4 + 2 * label) * SIDE
            pixels[start : start + 2 * SIDE] = pixels[start : start + 2 * SIDE].translate(brighten)
        (folder / f"{split}-images-idx3-ubyte").write_bytes(struct.pack(">4I", 0x803, count, SIDE, SIDE) + pixels)
        (folder / f"{split}-labels-idx1-ubyte").write_bytes(struct.pack(">2I", 0x801, count) + labels)


def read_training(folder: Path, count: int) -> tuple[bytearray, bytearray]:
    """The first so many images, and their labels."""
    images, labels = ((folder / f"train-{name}-ubyte").read_bytes() for name in ("images-idx3", "labels-idx1"))
    return bytearray(images[16 : 16 + count * SIDE * SIDE]), bytearray(labels[8 : 8 + count])
