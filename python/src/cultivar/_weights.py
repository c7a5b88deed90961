"""Makes a Transformers model's save and restore whole, or an error. The Trainer at most logs what it leaves out."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from safetensors import safe_open

from ._errors import Error


def restore(model: Any, folder: str, load: Callable[[], object], is_initial: bool) -> None:
    """`load` is the Trainer's own way."""
    has_adapter = hasattr(model, "peft_config")
    unsaved = getattr(model, "_keys_to_ignore_on_save", None) or ()
    # A tensor's version counts the writes to it.
    before = {
        name: (weight, weight._version)
        for name, weight in model.named_parameters()
        if (weight.requires_grad or not has_adapter) and name not in unsaved
    }

    def unwritten() -> list[str]:
        now = dict(model.named_parameters())
        return [
            name for name, (weight, version) in before.items() if now[name] is weight and weight._version == version
        ]

    load()
    if unwritten() and not has_adapter:
        # The body is still a stock class where the whole is a subclass that takes more than its config.
        part = model if _is_made_from_config(model) else getattr(model, "base_model", model)
        if _is_made_from_config(part):
            _load_renamed(part, folder)
    new = _head(model) if is_initial and not has_adapter else set()
    if missing := [name for name in unwritten() if name not in new]:
        if is_initial:
            what, advice = "the initialCheckpoint", "to take a part of another model, load it with from_pretrained"
        else:
            what, advice = "the checkpoint", "a parameter that shapes the model must be `mutable: false`"
        if has_adapter:
            advice = f"with PEFT it must be the same adapter; {advice}"
        raise Error(f"{what} lacks {len(missing)} of the model's {len(before)} weights, such as {missing[0]}: {advice}")


def _is_made_from_config(model: Any) -> bool:
    try:
        inspect.signature(type(model).__init__).bind(model, model.config)
    except (AttributeError, TypeError):
        return False
    return hasattr(type(model), "from_pretrained")


def _load_renamed(model: Any, folder: str) -> None:
    """Some models, such as ViT, are saved under other names than they have, and only from_pretrained maps those back."""
    widest = max((weight.dtype for weight in model.parameters()), key=lambda dtype: dtype.itemsize)
    stored, outcome = type(model).from_pretrained(
        folder, config=copy.deepcopy(model.config), dtype=widest, output_loading_info=True, ignore_mismatched_sizes=True
    )
    random = {*outcome["missing_keys"], *(name for name, *_ in outcome["mismatched_keys"])}
    model.load_state_dict({name: value for name, value in stored.state_dict().items() if name not in random}, False)


def _head(model: Any) -> set[str]:
    """What a model for another task may lack. BERT's pooler is in the body, but only classifiers have one."""
    body = getattr(model, "base_model", model)
    needed = {id(weight) for name, weight in body.named_parameters() if not name.startswith("pooler.")}
    return {name for name, weight in model.named_parameters() if id(weight) not in needed}


class Base:
    """What lies under a PEFT adapter. It is not saved, so it must not learn."""

    def __init__(self, model: Any) -> None:
        adapters = set(getattr(model, "peft_config", ()))

        def under(named: Iterable[tuple[str, Any]]) -> list[tuple[str, Any]]:
            return [(name, value) for name, value in named if adapters and adapters.isdisjoint(name.split("."))]

        self._weights = under(model.named_parameters())
        means = [(name, value) for name, value in under(model.named_buffers()) if name.endswith(".running_mean")]
        self._means = [(name, value, value.clone()) for name, value in means]

    def check_saved(self, folder: Path) -> None:
        learnt = [name for name, weight in self._weights if weight.requires_grad]
        learnt += [name for name, now, then in self._means if not now.equal(then)]
        # Only one rank writes these.
        files = list(folder.rglob("adapter_model.safetensors"))
        saved = [name for file in files for name in safe_open(file, "pt").keys()]  # noqa: SIM118
        if files and (lost := [name for name in learnt if not any(key.endswith(name) for key in saved)]):
            raise Error(
                f"training changes {lost[0]}, which the adapter leaves out, so its checkpoint is not the model that "
                "was scored: name that module in modules_to_save, or freeze it"
            )
