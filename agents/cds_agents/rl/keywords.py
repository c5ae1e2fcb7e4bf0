"""Settings in a file as the objects that Stable-Baselines3's keyword arguments take."""

import inspect
import sys
from importlib import import_module
from typing import Any

import numpy as np

from cds_gym._support.checks import number, one_of

# For each keyword that takes a class: where plain names are looked up, and the base class that is there too.
_CLASSES = {
    "activation_fn": ("torch.nn", "Module"),
    "optimizer_class": ("torch.optim", "Optimizer"),
    "features_extractor_class": ("stable_baselines3.common.torch_layers", "BaseFeaturesExtractor"),
    "replay_buffer_class": ("stable_baselines3.common.buffers", "BaseBuffer"),
    "rollout_buffer_class": ("stable_baselines3.common.buffers", "BaseBuffer"),
    "policy": ("stable_baselines3.common.policies", "BasePolicy"),
}
_SCHEDULES = ("learning_rate", "clip_range", "clip_range_vf", "delta_std")


def as_keywords(settings: dict[str, Any], types: dict[str, Any], actions: Any) -> dict[str, Any]:
    """Classes from names, noise from a table, schedules from "lin_…", and the rest as `types` says."""
    keywords = {}
    for name, value in settings.items():
        if name == "policy_kwargs" and isinstance(value, dict):
            value = as_keywords(value, {}, actions)
        elif name in _CLASSES and isinstance(value, str) and (name != "policy" or ":" in value):
            value = _named_class(name, value)
        elif name == "action_noise" and isinstance(value, dict):
            value = _action_noise(value, actions)
        elif name in _SCHEDULES and isinstance(value, str) and value.startswith("lin_"):
            start = _typed(name, value.removeprefix("lin_"), float)
            value = lambda remaining, start=start: start * max(remaining, 0.0)  # noqa: E731
        keywords[name] = _typed(name, value, types.get(name, Any))
    return keywords


def _typed(name: str, value: Any, kind: Any) -> Any:
    from pydantic import TypeAdapter, ValidationError

    if kind in (Any, inspect.Parameter.empty) or isinstance(kind, str) or isinstance(value, type):
        return value
    try:
        return TypeAdapter(tuple[kind], config={"arbitrary_types_allowed": True}).validate_python([value])[0]
    except ValidationError as error:
        raise ValueError(f"{name} cannot be {value!r}: {error.errors()[0]['msg']}") from None


def _named_class(name: str, text: str) -> type:
    """A saved agent may name a class too, so a user's module is used only if it is imported already."""
    library, base_name = _CLASSES[name]
    base = getattr(import_module(library), base_name)
    module, colon, wanted = text.rpartition(":")
    if not colon:
        module, wanted = library, text.rpartition(".")[2]
    members = vars(sys.modules[module]) if module in sys.modules else {}
    for key in (wanted, *(key for key in members if key.casefold() == wanted.casefold())):
        if inspect.isclass(members.get(key)) and issubclass(members[key], base):
            return members[key]
    raise ValueError(
        f"{name} must name a {base_name} in {library}, or an imported one as module:Class, not {text!r}"
    )


def _action_noise(table: dict[str, Any], actions: Any) -> Any:
    from stable_baselines3.common.noise import NormalActionNoise, OrnsteinUhlenbeckActionNoise

    kinds = {"normal": NormalActionNoise, "ornstein-uhlenbeck": OrnsteinUhlenbeckActionNoise}
    options: dict[str, Any] = {"mean": 0.0, "sigma": None} | table
    one_of("the type of action_noise", kind := options.pop("type", "normal"), kinds)
    for key, value in options.items():
        one_of(
            "a key of action_noise", key, ("mean", "sigma", *(() if kind == "normal" else ("theta", "dt")))
        )
        values = [number(f"the {key} of action_noise", part) for part in np.ravel(value).tolist()]
        if key in ("mean", "sigma"):
            one_of(
                f"the number of values in the {key} of action_noise",
                len(values),
                {1, np.prod(actions.shape).item()},
            )
            options[key] = np.resize(values, actions.shape)
    return kinds[kind](**options)
