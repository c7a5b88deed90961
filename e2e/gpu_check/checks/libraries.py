"""The trainer has loaded this PyTorch's libraries, and not those of the machine that built it or of a CUDA toolkit."""

from pathlib import Path

from ..context import Context, require
from ..trainer import Script, Trainer

NEEDED = "libcultivar_cuda", "libtorch_cpu", "libtorch_cuda", "libc10", "libcudart", "libcublas", "libcudnn", "libnccl"


def check(context: Context) -> None:
    # A convolution, because cuDNN loads its parts only when they are used.
    params = {"model": "convnet", "channels": [8], "train_examples": 64, "eval_examples": 64, "epochs": 1}
    with Trainer(context) as trainer:
        trainer.run(Script(params, saves=False))
        lines = Path(f"/proc/{trainer.pid}/maps").read_text().splitlines()
    mapped = {Path(line[line.index("/") :]) for line in lines if "/" in line}

    folders = [context.programs, *map(Path, context.machine.libraries)]
    offered = {file.resolve() for folder in folders for file in folder.glob("*.so*")}
    # Without the version, which a toolkit's files have more of.
    names = {stem(file) for file in offered} | set(NEEDED)
    loaded = sorted(path for path in mapped if stem(path) in names)
    print(*loaded, sep="\n")
    foreign = [str(path) for path in loaded if path not in offered]
    require(not foreign, f"the trainer loaded {len(foreign)} that are not this PyTorch's: {', '.join(foreign[:2])}")
    missing = set(NEEDED) - set(map(stem, loaded))
    require(not missing, f"the trainer did not load {', '.join(sorted(missing))}")
    context.note(f"{len(loaded) - 1} come with the PyTorch in {folders[1].parent.parent}")


def stem(library: Path) -> str:
    return library.name.partition(".so")[0]
