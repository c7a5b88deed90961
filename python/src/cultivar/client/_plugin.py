"""Calls `kubectl-cultivar`, so that validation, kubeconfigs and reading the store exist once."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Sequence
from typing import Any

from ._errors import ClientError

NAME = "kubectl-cultivar"


def binary() -> str:
    """That of this environment comes first, since a notebook's PATH may lack it."""
    found = shutil.which(NAME, path=os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")]))
    if not found:
        raise ClientError(f"{NAME} is not installed: put it on PATH, or install the wheel cultivar_cli-*.whl")
    return found


def call(arguments: Sequence[str], manifest: Any = None, *, quiet: bool = False) -> str:
    """Passes its warnings on to stderr, unless `quiet`."""
    text = "" if manifest is None else json.dumps(manifest)
    done = subprocess.run([binary(), *arguments], input=text, capture_output=True, encoding="utf-8", check=False)
    # The lines of a manifest that nobody has seen are no help.
    said = [line.split(": ", 1)[1] if line.startswith("<stdin>") else line for line in done.stderr.splitlines()]
    if done.returncode:
        raise ClientError("\n".join(line.removeprefix("error: ") for line in said) or f"{NAME} was ended")
    if not quiet:
        warn(said)
    return done.stdout


def warn(lines: Sequence[str]) -> None:
    for line in lines:
        if line.lower().startswith("warning: "):
            print(line, file=sys.stderr)


def code_flags(folders: Sequence[str]) -> list[str]:
    return [f"--code={folder}" for folder in folders]
