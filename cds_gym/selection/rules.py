"""What an agent may know of AlgorithmSelection-v0."""

from dataclasses import dataclass

SPLITS = ("train", "validation", "test")


@dataclass(frozen=True)
class SelectionRules:
    """The names of the observation's fields and of the actions, and the budget of offline evaluations."""

    fields: tuple[str, ...]
    algorithms: tuple[str, ...]  # for each action
    settings: tuple[str, ...]  # for each action; empty where the algorithm has none
    evaluations_per_step: int  # what each answered task adds to the episode's budget

    @property
    def choices(self) -> tuple[str, ...]:
        """Each action's algorithm and settings, in words."""
        return tuple(
            " ".join(filter(None, pair)) for pair in zip(self.algorithms, self.settings, strict=True)
        )
