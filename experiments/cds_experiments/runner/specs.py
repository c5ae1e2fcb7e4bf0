"""What an experiment is: environments × agents × seeds."""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, is_dataclass
from pathlib import PurePath
from typing import Any

import numpy as np

from cds_gym._support.checks import one_of, whole

LIMITS = {
    "steps": (0, 10**10),
    "seeds": (1, 5000),
    "first_seed": (0, 5000),  # with `seeds`, this keeps every training seed below the validation seeds
    "test_episodes": (1, 100_000),
    "lifelong": (1, 100_000),
    "curve_episodes": (0, 100_000),
}


@dataclass(frozen=True)
class EnvSpec:
    """An environment. Each of `variants` names further settings on which the trained agents are tested.

    With `lifelong`, agents get no training: they play that many episodes in a row, and learn as they go.
    """

    id: str
    settings: Mapping[str, Any] = field(default_factory=dict)
    label: str | None = None
    variants: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    lifelong: int | None = None

    def __post_init__(self) -> None:
        _check_counts(self)
        object.__setattr__(self, "settings", as_data(f"the settings of {self.id}", self.settings))
        object.__setattr__(self, "variants", as_data(f"the variants of {self.id}", self.variants))
        if "" in self.variants:
            raise ValueError(f"the variants of {self.id} need names that are not empty")

    @property
    def title(self) -> str:
        """The label, or else the id and settings."""
        words = [self.id, *(f"{key}={value}" for key, value in sorted(self.settings.items()))]
        return " ".join(words) if self.label is None else self.label


@dataclass(frozen=True)
class AgentSpec:
    """An agent: a shipped name or `module:Class`. What is None comes from the experiment.

    `environments` restricts it to the environments with those labels or ids.
    """

    name: str
    settings: Mapping[str, Any] = field(default_factory=dict)
    label: str | None = None
    steps: int | None = None
    seeds: int | None = None
    test_episodes: int | None = None
    environments: Sequence[str] | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "settings", as_data(f"the settings of {self.name}", self.settings))
        _check_counts(self)

    @property
    def title(self) -> str:
        """The label, or else the name."""
        return self.name if self.label is None else self.label


@dataclass(frozen=True)
class Experiment:
    """Every agent trained on every environment from each seed, then scored on the same episodes.

    `split="validation"` scores on the episodes kept for tuning. A learning curve's earlier points use
    `curve_episodes`, unless all the episodes cost no more; with 0 it has only its last point.
    """

    environments: Sequence[EnvSpec]
    agents: Sequence[AgentSpec]
    steps: int = 200_000
    seeds: int = 3
    test_episodes: int = 100
    split: str = "test"
    curve_episodes: int = 20
    first_seed: int = 0
    title: str = "Comparison of agents"

    def __post_init__(self) -> None:
        for name in ("environments", "agents"):
            if not getattr(self, name):
                raise ValueError(f"{name} must be a list of at least one")
        _check_counts(self)
        one_of("split", self.split, ("test", "validation"))
        _distinct("environments", [env.title for env in self.environments])
        known = dict.fromkeys(name for env in self.environments for name in (env.title, env.id))
        for agent in self.agents:
            for name in agent.environments or ():
                one_of(f"an environment of {agent.title}", name, known)
        for env in self.environments:
            _distinct(f"agents on {env.title}", [agent.title for agent in self.agents_on(env)])

    def agents_on(self, env: EnvSpec) -> list[AgentSpec]:
        """The agents that run on `env`. A name that is some environment's label means that one alone."""
        labels = {other.title for other in self.environments}
        names = {env.title} | ({env.id} - labels)
        return [agent for agent in self.agents if not agent.environments or names & set(agent.environments)]

    def seeds_of(self, agent: AgentSpec) -> range:
        """The seeds of an agent's runs."""
        return range(self.first_seed, self.first_seed + self.count("seeds", agent))

    def count(self, name: str, agent: AgentSpec) -> int:
        """An agent's `steps`, `seeds` or `test_episodes`."""
        own = getattr(agent, name)
        return getattr(self, name) if own is None else own


def file_name(label: str) -> str:
    """A label as one readable part of a path."""
    name = re.sub(r"[^\w=+-]+", "_", re.sub(r"(?<=\d)\.(?=\d)", "p", label))
    return name if len(name) <= 60 else f"{name[:50]}-{hashlib.sha256(label.encode()).hexdigest()[:8]}"


def as_data(name: str, settings: Any) -> dict[str, Any]:
    """Settings as they are stored and sent to workers: JSON's types only."""

    def simplify(value: Any) -> Any:
        if isinstance(value, np.generic | np.ndarray):
            return value.tolist()
        if isinstance(value, PurePath):
            return str(value)
        if is_dataclass(value) and not isinstance(value, type):
            return asdict(value)
        raise ValueError(f"{value!r} is not a number, text, list or table; name an object as 'module:name'")

    if not isinstance(settings, Mapping):
        raise ValueError(f"{name} must be a table of names and values, not {settings!r}")
    try:
        return json.loads(json.dumps(dict(settings), default=simplify, allow_nan=False))
    except (ValueError, TypeError) as error:
        raise ValueError(f"{name} cannot be stored: {error}") from error


def _check_counts(spec: Any) -> None:
    for name, limits in LIMITS.items():
        if (value := getattr(spec, name, None)) is not None:
            value = int(value) if isinstance(value, float) and value.is_integer() else value  # such as 1e6
            object.__setattr__(spec, name, whole(name, value, *limits))


def _distinct(what: str, labels: list[str]) -> None:
    seen: dict[str, str] = {}
    for label in labels:
        if not label.strip():
            raise ValueError(f"the {what} need names that are not empty")
        if (name := file_name(label).casefold()) in seen:
            raise ValueError(f"two {what} are called {seen[name]!r} and {label!r}; give each its own label")
        seen[name] = label
