"""Prints what this Python's PyTorch is and sees, as JSON. It is a process of its own, since a bad driver can hang."""

import json
import sys
from pathlib import Path
from typing import Any

import torch


def first_gpu() -> dict[str, Any]:
    try:
        # is_available() would hide the reason, and is true of a GPU that this build has no kernels for.
        torch.ones(1, device="cuda").add(1).item()
        return {
            "gpus": [torch.cuda.get_device_name(index) for index in range(torch.cuda.device_count())],
            "has_bfloat16": torch.cuda.get_device_capability(0)[0] >= 8,
        }
    except (RuntimeError, AssertionError) as error:
        return {"error": str(error).strip().partition("\n")[0]}


def library_folders() -> list[str]:
    package = Path(torch.__file__).absolute().parent
    # PyTorch looks beside itself, and then along Python's path.
    roots = [package.parent, *(Path(entry).absolute() for entry in sys.path if entry)]
    folders = [package / "lib", *(folder for root in roots for folder in sorted(root.glob("nvidia/*/lib")))]
    return list(dict.fromkeys(map(str, folders)))


if __name__ == "__main__":
    found = {"torch": str(torch.__version__), "cuda": torch.version.cuda, "libraries": library_folders()}
    print(json.dumps(found | first_gpu()))
