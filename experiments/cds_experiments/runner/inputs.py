"""The fingerprint of a run: a digest of everything beside its settings that its scores depend on."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import gymnasium as gym

from cds_experiments.runner.environments import EnvSource
from cds_experiments.runner.imports import code_names
from cds_experiments.runner.scoring import Oracle
from cds_experiments.runner.specs import EnvSpec
from cds_gym._support.fingerprint import digest, input_digests, named_modules
from cds_gym._support.source_files import imported_files
from cds_gym.task import HasFingerprint

Inputs = dict[str, str]
_SHIPPED = ("cds_gym", "cds_agents")
_imported: dict[str, tuple[Any, bytes]] = {}


def registration_of(env_id: str) -> gym.envs.registration.EnvSpec:
    """How Gymnasium makes an environment whose module has been imported."""
    return gym.spec(env_id.rpartition(":")[2])


def named_inputs(env: EnvSpec) -> Inputs:
    """The code of an environment, and the files and modules that its settings and variants name."""
    registered = registration_of(env.id)
    inputs = input_digests(_env_code(env), env.settings, env.variants, registered.kwargs)
    return inputs | _code_inputs("environment", registered.entry_point)


def measured_inputs(env: EnvSpec, split: str) -> Inputs:
    """What the environment and its variants say of their own data, and the first return of their oracles."""
    inputs: Inputs = {}
    for variant, changes in {"": {}, **env.variants}.items():
        source = EnvSource(env.id, {**env.settings, **changes})
        with source.make(split) as trial:
            marks = trial.unwrapped.fingerprint() if isinstance(trial.unwrapped, HasFingerprint) else {}
        marks = marks | {"first_oracle_return": f"{Oracle.of(source, split, 1).returns[0]:.5g}"}
        inputs |= {name + (variant and f" of the variant {variant}"): mark for name, mark in marks.items()}
    return inputs


def agent_inputs(name: str, found: Any, settings: Mapping[str, Any]) -> Inputs:
    """The code of the agent `name`, whose class is `found`, and what its settings name."""
    return input_digests([*code_names(name)], settings) | _code_inputs("agent", found)


def modules_of(env: EnvSpec, agent: str, settings: Mapping[str, Any]) -> dict[str, Path]:
    """The user's modules that a run imports."""
    return named_modules(_env_code(env), env.settings, env.variants, agent, settings)


def refuse_stale_imports(modules: Mapping[str, Path]) -> None:
    """A notebook goes on running a module as it was imported, whatever its file, which is digested, says."""
    for name, path in modules.items():
        spec, text = getattr(sys.modules.get(name), "__spec__", None), path.read_bytes()
        first_spec, first_text = _imported.get(name, (None, b""))
        if spec is not None and spec is first_spec and text != first_text:  # a reload makes a new spec
            raise ValueError(
                f"the module {name} has changed since it was imported; reload it, or restart Python"
            )
        _imported[name] = spec, text


def refuse_other_files(env: EnvSpec, planned: Inputs) -> None:
    """Stop a run whose data or modules were edited after it was planned, or differ on its worker."""
    present = input_digests(env.settings, env.variants)
    if names := [name for name in changed(planned, present) if name in present]:
        raise ValueError(f"these differ from what the experiment began with: {', '.join(names)}")


def changed(stored: Inputs, present: Inputs) -> list[str]:
    """The stored inputs that are no longer the same. A run of version 0.1.0 stored only some."""
    return [name for name, mark in stored.items() if present.get(name) != mark]


def _env_code(env: EnvSpec) -> list[str]:
    return [*code_names(env.id), f"{_module(registration_of(env.id).entry_point)}:"]


def _module(creator: Any) -> str:
    return creator.partition(":")[0] if isinstance(creator, str) else getattr(creator, "__module__", "")


def _code_inputs(role: str, creator: Any) -> Inputs:
    """This suite's own code behind a class, and a class in a script or notebook, which no module holds."""
    modules = [_module(base) for base in getattr(creator, "__mro__", [creator])]
    files: dict[str, Path] = {}
    for module in modules:
        if module.startswith(_SHIPPED) and module not in files:
            files |= imported_files(module, lambda name: name.startswith(_SHIPPED))
    texts = {name: path.read_text(encoding="utf-8") for name, path in files.items()}
    inputs = {f"cds-gym's code for the {role}": digest(texts)} if texts else {}
    return inputs | (input_digests({f"the {role}'s class": creator}) if modules[0] == "__main__" else {})
