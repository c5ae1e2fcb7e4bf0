"""The perception-action cycle of `cds-plus`, and its training."""

from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np

from cds_agents.link.cds_plus.cycles import Cycles, delay, read_cycles
from cds_agents.link.cds_plus.fitting import first_guess, improve, prior_mean
from cds_agents.link.cds_plus.library import Library
from cds_agents.link.cds_plus.model import ChannelModel
from cds_agents.link.cds_plus.planning import action_values, expected_risks
from cds_agents.link.link_agent import LinkAgent
from cds_agents.training import Training
from cds_gym._support.checks import number, whole
from cds_gym.spec import HOLD, LOWER_FOCUS, RAISE_FOCUS, Field

ROUNDS = 6  # of gathering episodes, each followed by a fit
_ARRAYS = [field.name for field in fields(ChannelModel) if field.name != "rules"]


class Mind(NamedTuple):
    """What the agent remembers of each episode."""

    belief: np.ndarray  # over the library's channels, at the last cycle whose outcome is known
    recent: np.ndarray  # the last few observations
    age: np.ndarray  # cycles since the start


class CDSPlusAgent(LinkAgent):
    """Keeps a belief over a learned library of channels, and tries every command on it before acting.

    It knows the public rules and what it has observed, and nothing of any channel's physics.
    """

    @dataclass(frozen=True)
    class Settings:
        experience: int = 10_000  # it stops training here, however many steps are on offer
        horizon: int = 10
        discount: float = 0.9
        optimism: float = 4.0  # with feedback="ack": how much more a better channel counts
        exploration: float = 0.2  # the share of random commands in training
        fits: int = 6  # rounds of expectation-maximisation after each round of episodes

        def __post_init__(self) -> None:
            whole("experience", self.experience, 1, 200_000)
            whole("horizon", self.horizon, 1, 200)
            number("discount", self.discount, 0, 1)
            number("optimism", self.optimism, 0, 50)
            number("exploration", self.exploration, 0, 1)
            whole("fits", self.fits, 1, 1000)

    library: Library | None = None  # of the learned model

    def act(self, observations: np.ndarray, state: Any, starts: np.ndarray) -> tuple[np.ndarray, Any]:
        if self.library is None:
            return np.where(observations[:, Field.DECODED] > 0.5, HOLD + 2, HOLD - 4), None
        mind = self._perceive(self.library.model, observations, state, starts)
        return self._plan(self.library, mind), mind

    def _perceive(
        self, model: ChannelModel, observations: np.ndarray, mind: Mind | None, starts: np.ndarray
    ) -> Mind:
        """Bayes' rule over the library, for the latest cycle whose outcome has been shown."""
        late = delay(self.rules)
        recent = np.repeat(observations[:, None], late + 2, axis=1)
        age, stays, lands = np.zeros(len(starts), int), model.prior, 0 * model.prior
        if mind is not None:
            going = ~starts[:, None, None]
            recent[:, :-1] = np.where(going, mind.recent[:, 1:], recent[:, :-1])
            age = np.where(starts, 0, mind.age + 1)
            stays, lands = (
                np.where(going, *pair)
                for pair in zip(model.branches(mind.belief), (stays, lands), strict=True)
            )
        latest = Cycles(*(values[:, -1] for values in read_cycles(self.rules, recent)))
        held, jumped = model.likelihoods(latest._replace(starved=latest.starved & (age > late)))
        belief = np.where((age >= late)[:, None, None], stays * held + lands * jumped, stays + lands)
        return Mind(belief / belief.sum(axis=(1, 2), keepdims=True), recent, age)

    def _plan(self, library: Library, mind: Mind) -> np.ndarray:
        rules, settings, model = self.rules, self.settings, library.model
        late, rows = delay(rules), len(mind.age)
        rate_index, focus = rules.rate_index(mind.recent), rules.focus(mind.recent)
        belief = mind.belief
        for _ in range(late):
            belief = np.add(*model.branches(belief))
        belief = model.drifted(belief).reshape(rows, -1)
        if late:  # acknowledgements tell nothing of a higher rate until it is tried
            belief = belief * np.exp(np.float32(settings.optimism) * library.worth)
            belief /= belief.sum(axis=1, keepdims=True)

        # The chance that the next model is starved, through the blocks whose outcome is still to come.
        starved = ((mind.recent[:, -1, Field.DECODED] < 0.5) & (mind.age >= late))[:, None]
        for t in range(-late, 0):
            fed, hungry = library.risks[:, :, focus[:, t], rate_index[:, t]].transpose(1, 2, 0)
            starved = fed + starved * (hungry - fed)

        table = library.risks
        risks = expected_risks(belief, table.reshape(len(table), -1)).reshape(rows, *table.shape[1:])
        link = (risks, library.staleness(belief), library.risk_after_jump, float(model.jump))
        prices = (
            library.gains,
            rules.price(mind.recent[:, -1]),
            float(rules.switch_cost),
            float(rules.outage_cost),
        )
        values = action_values(
            link,
            prices,
            rate_index[:, -1].copy(),
            focus[:, -1].copy(),
            float(settings.discount),
            settings.horizon,
        )
        share = (belief * starved).sum(axis=1, keepdims=True)
        return ((1 - share) * values[:, 0] + share * values[:, 1]).argmax(axis=1)

    def learn(self, training: Training, steps: int) -> None:
        """Gather episodes in rounds, the first by trial and error and the rest by the model so far."""
        steps = min(steps, self.settings.experience)
        length = min(self.rules.cycles, steps)
        if length <= delay(self.rules):
            return
        rounds = min(ROUNDS, steps // length)
        envs = training.make_vec(steps // length // rounds)
        fits = self.settings.fits * (3 if delay(self.rules) else 1)  # one bit a cycle converges more slowly
        rng, episodes = np.random.default_rng(self.seed), []
        for _ in range(rounds):
            episodes.append(self._gather(envs, length, rng))
            cycles = read_cycles(self.rules, np.concatenate(episodes))
            # Early episodes show too few channels to lay out the library's coordinates for good.
            afresh = len(episodes) in (1, ROUNDS // 2)
            if afresh:
                model = first_guess(self.rules, cycles)
            for _ in range(fits * (2 if afresh else 1)):
                model = improve(model, cycles)
            self.library = Library(model)
            training.checkpoint()

    def _gather(self, envs: Any, length: int, rng: np.random.Generator) -> np.ndarray:
        """One episode from each of `envs`, with some random commands, [episodes, length, fields]."""
        observations, state, seen = envs.reset(), None, []
        exploration = self.settings.exploration if self.library else 0.5
        for _ in range(length):
            seen.append(observations)
            actions, state = self.predict(observations, state)
            count = len(actions)
            rates, levels = (
                rng.integers(2 * HOLD + 1, size=count),
                rng.choice([RAISE_FOCUS, LOWER_FOCUS], count),
            )
            whims = np.where(rng.random(count) < 0.5, rates, levels)
            observations = envs.step(np.where(rng.random(count) < exploration, whims, actions))[0]
        return np.stack(seen, axis=1)

    def get_arrays(self) -> dict[str, np.ndarray]:
        return {name: getattr(self.library.model, name) for name in _ARRAYS} if self.library else {}

    def set_arrays(self, arrays: dict[str, np.ndarray]) -> None:
        if arrays and arrays["weights"].shape != prior_mean(self.rules).shape:
            raise ValueError("the saved model is for another kind of feedback or number of focus levels")
        self.library = Library(ChannelModel(self.rules, **arrays)) if arrays else None
