"""The perceptor that an environment decides with: built-in by name, or the user's own."""

from collections.abc import Callable
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

import numpy as np

from cds_gym import perception
from cds_gym._support.checks import one_of
from cds_gym._support.fingerprint import fingerprint
from cds_gym.perception import BUILT_IN

Block = tuple[np.ndarray, np.ndarray]  # labels sent and values received, frames first


def imported(name: str, value: Any) -> Any:
    """The object that a "module:name" setting stands for. Any other value is returned as it is."""
    if not (isinstance(value, str) and ":" in value):
        return value
    try:
        return resolve_name(value)
    except (ImportError, AttributeError, ValueError) as error:
        raise ValueError(f"{name}={value!r} cannot be imported: {error}") from error


@dataclass(frozen=True, eq=False)
class Receiver:
    """A perceptor's class and settings, from which each cycle makes a new one."""

    kind: type[perception.Perceptor]
    settings: dict[str, Any]
    max_focus: int  # the highest level on offer, within the perceptor's complexity threshold

    @classmethod
    def choose(cls, perceptor: Any, situations: int, probe: Callable[[], Block] | None = None) -> "Receiver":
        """Take a built-in name, a `Perceptor` class or instance, or "module:name" of either.

        `probe` gives a small block, for channels whose observations may not be complex numbers.
        """
        perceptor = imported("perceptor", perceptor)
        if isinstance(perceptor, str):
            one_of("perceptor", perceptor, BUILT_IN)
            perceptor = getattr(perception, BUILT_IN[perceptor])
        if isinstance(perceptor, type) and issubclass(perceptor, perception.Perceptor):
            perceptor = perceptor(focus=0, situations=situations)
        if not isinstance(perceptor, perception.Perceptor):
            raise ValueError(
                f"perceptor must be one of {', '.join(map(repr, BUILT_IN))} or a Perceptor, not {perceptor!r}"
            )
        kind, settings = type(perceptor), {**perceptor.settings(), "focus": 0, "situations": situations}
        trial = kind(**settings)
        if probe and isinstance(trial, perception.GridPerceptor):  # its cells multiply with the dimension
            trial.fit(*probe()[::-1])
        return cls(kind, settings, trial.max_focus)

    def make(self, focus: int) -> perception.Perceptor:
        """An unfitted perceptor at this focus level."""
        return self.kind(**{**self.settings, "focus": focus})

    @property
    def frames(self) -> int:
        """A cycle's default block: the grid needs the paper's 100,000 frames to fill its cells."""
        return 100_000 if issubclass(self.kind, perception.GridPerceptor) else 512

    @property
    def built_in(self) -> bool:
        """Whether the perceptor is one of this package's, whose `version` stands for its code."""
        return self.kind.__module__.startswith(perception.__name__)

    def own_code(self, send: Callable[[int, np.random.Generator, int], Block]) -> str:
        """The `fingerprint` of a perceptor that the user wrote, and "" for any other."""
        return "" if self.built_in else fingerprint(self.kind, lambda: self.identity(send))

    def identity(self, send: Callable[[int, np.random.Generator, int], Block]) -> dict[str, Any]:
        """What a table records of the perceptor. A user's is also known by its answers to `send`'s blocks."""
        known = {"class": self.kind.__name__, "version": self.kind.version, "settings": self.settings}
        if self.built_in:
            return known
        rng = np.random.default_rng(0)
        (sent, received), (_, other) = (send(16, rng, side) for side in (0, 1))
        decisions = [
            self.make(focus).fit(received, sent).decide(other) for focus in range(self.max_focus + 1)
        ]
        return {
            **known,
            "answers": [[int(labels.sum()), round(float(sure), 5)] for labels, sure in decisions],
        }
