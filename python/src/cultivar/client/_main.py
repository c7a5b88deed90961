"""What a trial runs for a function. It is shipped as a file, so it imports nothing of the client."""

from __future__ import annotations

import os
import pickle
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

WRONG_PYTHON = 78


def main() -> None:
    folder = Path(__file__).resolve().parent
    wanted, present = (folder / "python-version").read_text(), f"{sys.version_info.major}.{sys.version_info.minor}"
    if wanted != present:
        print(
            f"RuntimeError: the function comes from Python {wanted}, and the image has Python {present}; "
            f"use an image with {wanted}, or give tune a command and its code",
            file=sys.stderr,
        )
        sys.exit(WRONG_PYTHON)
    sys.path.insert(1, str(folder.parent))

    import cultivar

    function = pickle.loads((folder / "function.pickle").read_bytes())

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
    main()
