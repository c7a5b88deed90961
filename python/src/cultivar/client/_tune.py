"""`tune`: makes an Experiment of its arguments, and starts it."""

from __future__ import annotations

import hashlib
import itertools
import json
import os
import re
import secrets
import shutil
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from .._trial import Trial
from . import _function, _plugin
from ._errors import ClientError
from ._experiment import Experiment
from ._places import Cluster, Machine, Object, Place
from ._schedulers import Scheduler
from ._space import given, parameters, plain

_CALL = "cultivar.dev/call"
"""An annotation with a digest of the whole call, by which a repeated one is known."""


def tune(
    train: Callable[[Trial], object] | Sequence[str],
    space: Mapping[str, Any] | None = None,
    *,
    metric: str | None = None,
    mode: str | None = None,
    others: Mapping[str, str] | None = None,
    constraints: Sequence[str] | None = None,
    samples: int | None = None,
    algorithm: str | None = None,
    seed: int | None = None,
    scheduler: Scheduler | None = None,
    iterations: int | None = None,
    parallelism: int | None = None,
    local: bool = False,
    image: str | None = None,
    gpus: int | None = None,
    cpus: float | None = None,
    memory: str | None = None,
    env: Mapping[str, str] | None = None,
    code: str | os.PathLike[str] | None = None,
    setup: Sequence[str] | None = None,
    storage: str | os.PathLike[str] | None = None,
    name: str | None = None,
    namespace: str | None = None,
    context: str | None = None,
    spec: Mapping[str, Any] | None = None,
) -> Experiment:
    """Starts a search, on the cluster or with `local=True` on this machine, and returns at once.

    `train` is a function of a `cultivar.Trial`, or a command as a list. `storage` is `pvc://CLAIM`, `s3://BUCKET`
    or, for a local search, a folder. `spec` is laid over the Experiment's, and sets any other field.

    `others` has further objectives, as in `{"latency_ms": "min"}`, and `constraints` what must be true of a result, as in
    `["size_mb <= 150"]`.

    Every call starts a new search, unless it repeats one with the same `name`, arguments and code.
    """
    if isinstance(train, str):
        raise TypeError(f"a command is a list of words, such as {train.split()}")
    if (metric is None) != (mode is None):
        raise TypeError('metric and mode go together, as in metric="accuracy", mode="max"')
    if isinstance(constraints, str):
        raise TypeError(f"constraints is a list, such as {[constraints]}")
    if scheduler is not None and not isinstance(scheduler, Scheduler):
        raise TypeError(f"scheduler must be an Asha(), Median(), Pbt() or Pb2(), not {scheduler!r}")
    if name is not None and not re.fullmatch(r"[a-z0-9]([a-z0-9.-]{0,50}[a-z0-9])?", name):
        raise ValueError(f"a name has up to 52 lower-case letters, digits, '-' and '.', which {name!r} doesn't")
    is_folder = storage is not None and "://" not in str(storage)
    if is_folder and not local:
        raise ValueError(f"on a cluster, storage is pvc://CLAIM or s3://BUCKET, not the folder {storage}")

    container = given(
        name="trainer",
        image=image,
        command=[sys.executable if local else "python", _function.PROGRAM]
        if callable(train)
        else list(map(str, train)),
        env=[{"name": key, "value": str(value)} for key, value in (env or {}).items()] or None,
        resources=given(
            limits=given(memory=memory, **{"nvidia.com/gpu": gpus or None}) or None,
            requests=given(cpu=None if cpus is None else str(cpus)) or None,
        )
        or None,
    )
    made = given(
        objective=given(
            metric=metric,
            mode=mode,
            others=[{"metric": other, "mode": its} for other, its in (others or {}).items()] or None,
            constraints=constraints or None,
        )
        or None,
        parameters=list(parameters(space or {})),
        search=given(samples=samples, algorithm=algorithm, seed=seed),
        scheduler=scheduler and scheduler._fields(),
        stop=given(iterations=iterations),
        parallelism=parallelism,
        failures={"noRetryExitCodes": [_function.WRONG_PYTHON]} if callable(train) else None,
        storage=None if storage is None or is_folder else _storage(str(storage)),
        workers=given(setup=setup, template={"spec": {"containers": [container]}}),
    )
    made = _merge(made, plain(spec or {}))
    if not local and "image" not in made["workers"]["template"]["spec"]["containers"][0]:
        raise TypeError('tune needs an image, such as image="pytorch/pytorch", or local=True')
    place = Machine(storage if is_folder else None) if local else Cluster(namespace, context)

    with tempfile.TemporaryDirectory() as temporary:
        folders = [] if code is None else [str(Path(code).expanduser().resolve())]
        metadata: Object = {"name": name or f"{_stem(train)}-{secrets.token_hex(3)}"}
        manifest = {"apiVersion": "cultivar.dev/v1alpha1", "kind": "Experiment", "metadata": metadata, "spec": made}
        # A function's pickle differs from call to call, so a repeated call is known without it.
        call = json.dumps(_check(manifest, folders, place, quiet=True)["spec"], sort_keys=True) if name else ""
        if callable(train):
            call += _function.write(train, Path(temporary), Path(folders[0]) if folders else None)
            # In a repository, the store's own .gitignore would hide the copy below.
            Path(temporary, ".cultivarignore").write_text("!*\n.cultivarignore\n")
            folders.append(temporary)
        manifest = _check(manifest, folders, place)
        manifest["metadata"]["annotations"] = {_CALL: hashlib.sha256(call.encode()).hexdigest()}
        chosen, is_repeated = _choose_name(manifest, place)
        if is_repeated:
            place.repeat(chosen)
            return Experiment(chosen, place)
        if isinstance(place, Machine) and callable(train):
            # For a runner that is suspended before any trial has stored the code.
            folders[-1] = shutil.copytree(temporary, str(place.make_folder(chosen) / "function"), dirs_exist_ok=True)
        place.apply(manifest, folders)
    return Experiment(chosen, place)


def _stem(train: object) -> str:
    return "-".join(re.findall("[a-z0-9]+", getattr(train, "__name__", "").lower()[:30])) or "tune"


def _storage(url: str) -> Object:
    scheme, _, rest = url.partition("://")
    root, _, path = rest.partition("/")
    if scheme not in ("pvc", "s3"):
        raise ValueError(f"storage is pvc://CLAIM, s3://BUCKET or a folder, not {url}")
    endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
    place = {"claimName": root} if scheme == "pvc" else given(bucket=root, endpoint=endpoint or None)
    # The search's name is put in once it is known.
    return {scheme: place, **given(path=f"{path.strip('/')}/{{name}}" if path.strip("/") else None)}


def _merge(base: Any, over: Any, key: str = "") -> Any:
    """Maps are merged, and so are containers, by position. None removes a field."""
    if isinstance(base, dict) and isinstance(over, dict):
        merged = {**base, **{name: _merge(base.get(name), value, name) for name, value in over.items()}}
        return {name: value for name, value in merged.items() if value is not None}
    if key == "containers" and isinstance(base, list) and isinstance(over, list):
        return [_merge(old, new or {}) for old, new in itertools.zip_longest(base, over)]
    return base + over if key in ("env", "noRetryExitCodes") and isinstance(base, list) and over else over


def _check(manifest: Object, folders: Sequence[str], place: Place, quiet: bool = False) -> Object:
    """Validates it, and gives it the digest of its code."""
    local = ["--local", f"--store={place.store}"] if isinstance(place, Machine) else []
    arguments = ["run", "--dry-run", "-ojson", "-", *local, *_plugin.code_flags(folders)]
    checked: Object = json.loads(_plugin.call(arguments, manifest, quiet=quiet))
    if "storage" in checked["spec"]:
        # The name may have been another search's, whose folder is still there.
        checked["spec"]["storage"].setdefault("resume", "IfUnchanged")
    return checked


def _choose_name(manifest: Object, place: Place) -> tuple[str, bool]:
    """The first that is free or is this call's, and whether it is the latter. It is written into the manifest."""
    stem, call = manifest["metadata"]["name"], manifest["metadata"]["annotations"][_CALL]
    # Not `-2`, which is a trial's name.
    for name in itertools.chain([stem], (f"{stem}-v{number}" for number in range(2, 1000))):
        existing = place.manifest(name)
        if existing and existing["metadata"].get("annotations", {}).get(_CALL) != call:
            continue
        if name != stem and not existing:
            cause = "another function, other arguments or other files in `code`"
            print(f"{stem} has {cause}. It is left as it is, and this search is called {name}.", file=sys.stderr)
        manifest["metadata"]["name"] = name
        storage = manifest["spec"].get("storage", {})
        if "path" in storage:
            storage["path"] = storage["path"].replace("{name}", name)
        return name, bool(existing)
    raise ClientError(f"there are too many searches called {stem}")
