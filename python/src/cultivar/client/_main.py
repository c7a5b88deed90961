"""What a trial runs for a function. It is shipped as a file, so it imports nothing of the client."""

from __future__ import annotations

import gc
import os
import pickle
import sys
from collections.abc import Mapping
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

WRONG_PYTHON = 78


def _load(folder: Path) -> Any:
    """Also gives the classes and functions that came by value their names back, by which pickle finds them."""
    sys.path.insert(1, str(folder.parent))
    function = pickle.loads((folder / "function.pickle").read_bytes())
    modules = {"__main__", *(folder / "modules").read_text(encoding="utf-8").split()}
    for it in gc.get_objects():
        is_theirs = issubclass(type(it), type) or (type(it) is FunctionType and it.__globals__ is not globals())
        module = is_theirs and (it.__module__ if type(it) is FunctionType else vars(it).get("__module__"))
        if isinstance(module, str) and module in modules and it.__qualname__.isidentifier():
            _names_of(module).setdefault(it.__qualname__, it)
    return function


def _names_of(module: str) -> dict[str, Any]:
    if "." in module:
        _names_of(module.rpartition(".")[0])
    return globals() if module == "__main__" else vars(sys.modules.setdefault(module, ModuleType(module)))


def _main(folder: Path) -> None:
    wanted, present = (folder / "python-version").read_text(), f"{sys.version_info.major}.{sys.version_info.minor}"
    if wanted != present:
        print(
            f"RuntimeError: the function comes from Python {wanted}, and the image has Python {present}; "
            f"use an image with {wanted}, or give tune a command and its code",
            file=sys.stderr,
        )
        sys.exit(WRONG_PYTHON)
    function = _load(folder)

    import cultivar

    def train(trial: cultivar.Trial) -> Any:
        # A process that is kept starts in the pod's copy of the code. Without files there, a trial's own folder is better.
        if os.listdir(folder.parent) == [folder.name]:
            os.chdir(trial.output_dir)
        result = function(trial)
        if isinstance(result, Mapping):
            trial.report(result, last=True)
        elif isinstance(result, (int, float)):
            raise TypeError(f"the function returned {result}; return a dict of metrics, or call trial.report")
        return result

    cultivar.run(train)


if __name__ == "__main__":
    _main(Path(__file__).resolve().parent)
elif __name__ == "__mp_main__":
    # A process that the trial has spawned, such as a data loader's.
    _load(Path(__file__).resolve().parent)
