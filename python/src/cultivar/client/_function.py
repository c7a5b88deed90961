"""Writes a function, and the program that calls it in a trial, into a folder to ship."""

from __future__ import annotations

import hashlib
import inspect
import io
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from ._errors import ClientError

FOLDER = "_cultivar"
PROGRAM = f"{FOLDER}/main.py"
WRONG_PYTHON = 78
"""An exit code for which there is no retry."""


def write(function: Callable[..., Any], root: Path, code: Path | None) -> str:
    """Gives a digest of what the function does."""
    try:
        import cloudpickle
    except ImportError:
        raise ClientError("a function travels by cloudpickle: pip install cloudpickle") from None
    try:
        inspect.signature(function).bind(None)
    except TypeError as error:
        raise TypeError(f"the function is called with one argument, the cultivar.Trial: {error}") from None

    known = cloudpickle.list_registry_pickle_by_value()
    own = [it for name, it in list(sys.modules.items()) if name not in known and _stays_behind(name, it, code)]
    for module in own:
        cloudpickle.register_pickle_by_value(module)
    try:
        pickled, digest = cloudpickle.dumps(function), _digest(function)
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
    (folder / "modules").write_text(" ".join([*known, *(module.__name__ for module in own)]), encoding="utf-8")
    return digest


def _digest(function: Callable[..., Any]) -> str:
    """A pickle also depends on line numbers, the order of sets, a random id for each class, and which texts are one object."""
    import cloudpickle

    class_ids = getattr(cloudpickle.cloudpickle, "_DYNAMIC_CLASS_TRACKER_BY_ID", {})

    def canonical(it: object) -> object:
        if type(it) is str:
            return b"" if it in class_ids else it.encode(errors="surrogatepass")
        if (type(it) is set or type(it) is frozenset) and all(isinstance(one, (str, int)) for one in it):
            return sorted(it, key=repr)
        if isinstance(it, CodeType):
            names = it.co_names, it.co_varnames, it.co_freevars, it.co_cellvars
            shape = it.co_argcount, it.co_kwonlyargcount, it.co_flags, getattr(it, "co_exceptiontable", b"")
            return it.co_code, it.co_consts, names, shape
        return None

    text = io.BytesIO()
    type("Canonical", (cloudpickle.CloudPickler,), {"persistent_id": staticmethod(canonical)})(text).dump(function)
    return hashlib.sha256(text.getvalue()).hexdigest()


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
