"""Which agent is ahead on one set of episodes, and which leads are beyond chance."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cds_experiments.analysis.intervals import LEVEL, Interval, interval, paired_difference


@dataclass(frozen=True)
class Ranking:
    """Agents compared by their scores, where higher is better.

    Each has [seeds, episodes], or [episodes] if it does not depend on its seed. Two agents with different
    numbers of episodes are paired on the first ones, which they share.
    """

    scores: Mapping[str, np.ndarray]

    @cached_property
    def order(self) -> list[str]:
        """The agents, from the highest mean to the lowest."""
        return sorted(self.scores, key=lambda agent: -np.nan_to_num(self.scores[agent].mean(), nan=-np.inf))

    def score(self, agent: str) -> Interval:
        """The agent's mean."""
        return interval(self.scores[agent])

    @cached_property
    def differences(self) -> dict[tuple[str, str], Interval]:
        """For each ordered pair of agents, the first one's lead, with the interval for that pair alone."""
        leads = {}
        for first, second in itertools.combinations(self.order, 2):
            ours, theirs = self.scores[first], self.scores[second]
            shared = min(ours.shape[-1], theirs.shape[-1])
            leads[first, second] = paired_difference(ours[..., :shared], theirs[..., :shared])
            leads[second, first] = -leads[first, second]
        return leads

    def beaten_by(self, agent: str) -> list[str]:
        """The agents that `agent` clearly beats. With any number of agents, all such claims hold together."""
        return [other for other in self.order if (agent, other) in self._clear_leads]

    def verdict(self, title: str, metric: str, spec: str = ".3g") -> str:
        """Who wins on the problem `title`, in words. `metric` names the scores and `spec` formats them."""
        leader, *others = self.order
        score = f"{metric} {self.score(leader).estimate:{spec}}"
        if not others:
            return f"On {title}, {leader} reaches {score}."
        unsettled = [other for other in others if other not in self.beaten_by(leader)]
        if not unsettled:
            lead = f"{self.differences[leader, others[0]]:{spec}}"
            return f"On {title}, {leader} wins with {score}. It leads the next, {others[0]}, by {lead}."
        untested = [other for other in unsettled if math.isnan(self.differences[leader, other].p_value)]
        text = f"On {title}, {leader} scores highest ({score})"
        if close := [other for other in unsettled if other not in untested]:
            text += f", but not clearly above {', '.join(close)}"
        if untested:
            text += f". A verdict against {', '.join(untested)} needs at least two seeds and two episodes"
        return f"{text}."

    @cached_property
    def _clear_leads(self) -> set[tuple[str, str]]:
        """Holm's method: the surest of n leads must pass at LEVEL / n, the next at LEVEL / (n − 1), …"""
        leads = {pair: self.differences[pair] for pair in itertools.combinations(self.order, 2)}
        tested = [pair for pair, lead in leads.items() if not math.isnan(lead.p_value)]
        clear = set()
        for passed, pair in enumerate(sorted(tested, key=lambda pair: leads[pair].p_value)):
            if leads[pair].p_value > LEVEL / (len(tested) - passed):
                break
            clear.add(pair if leads[pair].estimate > 0 else (pair[1], pair[0]))
        return clear
