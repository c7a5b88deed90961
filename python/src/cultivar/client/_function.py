"""Writes a function, and the program that calls it in a trial, into a folder to ship."""

from __future__ import annotations

import inspect
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from ._errors import ClientError

FOLDER = "_cultivar"
PROGRAM = f"{FOLDER}/main.py"
WRONG_PYTHON = 78
"""An exit code for which there is no retry."""


def write(function: Callable[..., Any], root: Path, code: Path | None) -> None:
    try:
        import cloudpickle
    except ImportError:
        raise ClientError("a function travels by cloudpickle: pip install 'cultivar[client]'") from None
    try:
        inspect.signature(function).bind(None)
    except TypeError as error:
        raise TypeError(f"the function is called with one argument, the cultivar.Trial: {error}") from None

    known = cloudpickle.list_registry_pickle_by_value()
    own = [it for name, it in list(sys.modules.items()) if name not in known and _stays_behind(name, it, code)]
    for module in own:
        cloudpickle.register_pickle_by_value(module)
    try:
        pickled = cloudpickle.dumps(function)
    except Exception as error:
        raise ClientError(
            f"the function can't be pickled, because of something that it refers to: {error}. Make that inside it"
        ) from error
    finally:
        for module in own:
            cloudpickle.unregister_pickle_by_value(module)

    folder = root / FOLDER
    # The image may have no cloudpickle, or another version.
    shutil.copytree(Path(cloudpickle.__file__).parent, folder / "cloudpickle")
    shutil.copy(Path(__file__).with_name("_main.py"), root / PROGRAM)
    (folder / "function.pickle").write_bytes(pickled)
    (folder / "python-version").write_text(f"{sys.version_info.major}.{sys.version_info.minor}")


def _stays_behind(name: str, module: ModuleType, code: Path | None) -> bool:
    """Whether it is one of the user's own modules, and a trial couldn't import it."""
    file = getattr(module, "__dict__", {}).get("__file__")
    if not isinstance(file, str) or not file.endswith(".py") or module.__name__ != name:
        return False
    if name.split(".")[0] in ("__main__", "cultivar", "cloudpickle"):
        return False

    def is_imported_from(root: Path) -> bool:
        stem = root.resolve().joinpath(*name.split("."))
        return Path(file).resolve() in (stem.with_suffix(".py"), stem / "__init__.py")

    roots = [Path.cwd(), Path(sys.argv[0]).parent] if sys.argv and Path(sys.argv[0]).is_file() else [Path.cwd()]
    roots = [root for root in roots if not {"site-packages", "dist-packages"} & set(root.resolve().parts)]
    return any(map(is_imported_from, roots)) and not (code and is_imported_from(code))
