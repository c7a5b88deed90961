"""Makes a Transformers model's restore whole, or an error. The Trainer only logs the weights that it leaves out."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any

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
    if unwritten() and not has_adapter and hasattr(model, "from_pretrained"):
        _load_renamed(model, folder)
    new = _head(model) if is_initial and not has_adapter else set()
    if missing := [name for name in unwritten() if name not in new]:
        if is_initial:
            what, advice = "the initialCheckpoint", "to take a part of another model, load it with from_pretrained"
        else:
            what, advice = "the checkpoint", "a parameter that shapes the model must be `mutable: false`"
        if has_adapter:
            advice = f"with PEFT it must be the same adapter, with all else that trains in modules_to_save; {advice}"
        raise Error(f"{what} lacks {len(missing)} of the model's {len(before)} weights, such as {missing[0]}: {advice}")


def _load_renamed(model: Any, folder: str) -> None:
    """Some models, such as ViT, are saved under other names than they have, and only from_pretrained maps those back."""
    widest = max((weight.dtype for weight in model.parameters()), key=lambda dtype: dtype.itemsize)
    stored, outcome = type(model).from_pretrained(
        folder, config=copy.deepcopy(model.config), dtype=widest, output_loading_info=True
    )
    missing = set(outcome["missing_keys"])
    model.load_state_dict({name: value for name, value in stored.state_dict().items() if name not in missing}, False)


def _head(model: Any) -> set[str]:
    """What a model for another task may lack. BERT's pooler is in the body, but only classifiers have one."""
    body = getattr(model, "base_model", model)
    needed = {id(weight) for name, weight in body.named_parameters() if not name.startswith("pooler.")}
    return {name for name, weight in model.named_parameters() if id(weight) not in needed}
