"""Algorithm 1, on a link simple enough to work out by hand."""

import gymnasium as gym
import numpy as np
import pytest

from cds_agents.link.cds import CDSAgent
from cds_agents.link.executive import Executive, Goals, Mode, Percept, Prospect, error_per_rate
from cds_gym.control.rules import RESIDUAL_SCALES, ControlRules
from cds_gym.spec import HOLD, LOWER_FOCUS, RAISE_FOCUS

RULES = ControlRules(tuple(range(120, 484, 4)), 208, "Gb/s", max_focus=1)
GROWTH, POWER = 1.02, 5  # the spread grows by 2% a step, and the error as its fifth power


class Toy:
    """A link whose error reaches the threshold half a step above `limits[focus]`."""

    def __init__(self, limits, rate=208, price=0.0, **options):
        self.limits, self.rate, self.focus, self.price = limits, rate, 0, price
        self.executive, self.trail = Executive(RULES, **options), []

    def run(self, cycles):
        for _ in range(cycles):
            spread = GROWTH ** ((self.rate - self.limits[self.focus] - 2) / 4)
            error = float(RULES.threshold(self.focus)) * spread**POWER
            near, far = (error * scale**POWER for scale in RESIDUAL_SCALES)
            index = RULES.rates.index(self.rate)
            percept = Percept(
                index, self.focus, spread < 1, error, near, far, GROWTH**index, 1 - error, 0, self.price
            )
            action = self.executive.decide(percept)
            self.trail.append((self.rate, self.focus, self.executive.mode))
            self.rate += 4 * (action - HOLD) * (action <= 16)
            self.focus += (action == RAISE_FOCUS) - (action == LOWER_FOCUS)
        return self.trail[-1]


def test_eq_25():
    assert error_per_rate(Prospect(236, 204, 8e-3, 0.97, 0)) == 8e-3 / 32**4


def test_it_walks_the_papers_path_through_all_four_modes():
    toy = Toy((236, 280))
    assert toy.run(12) == (280, 1, Mode.STEADY)
    assert [step[:2] for step in toy.trail[:6]] == [
        (208, 0),
        (212, 0),
        (236, 0),
        (236, 1),
        (268, 1),
        (280, 1),
    ]
    assert toy.trail[2][2] is Mode.FOCUS


def test_virtual_actions_predict_a_power_law_exactly():
    toy = Toy((236, 280))
    toy.run(2)
    errors = [prospect.error for prospect in toy.executive.prospects]
    np.testing.assert_allclose(errors, errors[0] * GROWTH ** (POWER * np.arange(9)), rtol=1e-4)


@pytest.mark.parametrize("limit", [120, 204])
def test_pre_adaptive_mode_finds_a_reference_under_the_start(limit):
    toy = Toy((limit, limit))
    assert toy.run(30) == (limit, 1, Mode.STEADY)
    assert toy.trail[0][2] is Mode.PRE_ADAPTIVE
    assert np.isfinite(toy.executive.reward)


def test_it_stays_within_limits_on_a_dead_link():
    toy = Toy((0, 0))
    toy.run(30)
    assert set(toy.trail[-10:]) == {(120, focus, Mode.PRE_ADAPTIVE) for focus in (0, 1)}


@pytest.mark.parametrize("limit", [220, 340])
def test_steady_state_wakes_when_the_link_changes(limit):
    toy = Toy((236, 280))
    toy.run(12)
    toy.limits = (limit - 44, limit)
    assert toy.run(20) == (limit, 1, Mode.STEADY)


def test_it_backs_off_one_step_after_a_failed_block():
    toy = Toy((236, 280))
    toy.run(2)
    toy.limits = (232, 280)
    toy.run(2)
    assert [rate for rate, _, _ in toy.trail[2:]] == [236, 232]


def percept(index, spread, decoded=True):
    return Percept(index, 0, decoded, 1e-4, 2e-4, 4e-4, spread, 0.99)


def test_a_spread_that_fell_as_the_rate_rose_promises_nothing():
    executive = Executive(RULES)
    assert [executive.decide(percept(*at)) for at in ((20, 1.0), (21, 0.9))] == [HOLD + 1] * 2


def test_a_failed_rate_is_tried_once_more_and_then_left():
    executive = Executive(RULES)
    cycles = [(20, 1), (21, 1), (22, 1, False), (21, 1), (22, 1, False), (21, 1)]
    actions = [executive.decide(percept(*at)) for at in cycles]
    assert actions == [HOLD + 1, HOLD + 1, HOLD - 1, HOLD + 1, HOLD - 1, RAISE_FOCUS]


def test_a_level_that_does_not_pay_its_price_is_given_up():
    assert Toy((236, 244), price=0.2).run(15) == (236, 0, Mode.STEADY)


def test_the_complexity_threshold_holds():
    assert Toy((236, 280), policy=Goals(max_focus=0)).run(10) == (236, 0, Mode.STEADY)


def test_eq_25_rests_far_under_the_threshold_unless_low_errors_count_as_equal():
    """It is least where the error's growth a step, 5·ln 1.02, equals 4 / steps: 40 steps over R_ref."""
    assert Toy((470, 470), policy=Goals(max_focus=0)).run(20)[0] == 204 + 4 * 40
    assert Toy((470, 470), policy=Goals(max_focus=0, error_floor=0.5)).run(20)[0] > 430


def test_the_internal_reward_is_any_function():
    assert Toy((236, 280), internal_reward=lambda prospect: abs(prospect.rate - 224)).run(10)[0] == 224


def test_an_agent_with_its_own_function_refuses_to_lose_it_in_a_file(tmp_path):
    agent = CDSAgent(gym.make("FiberOFDM-v0"), internal_reward=lambda prospect: -prospect.assurance)
    with pytest.raises(ValueError, match="subclass"):
        agent.save(tmp_path / "agent.npz")


@pytest.mark.parametrize("start", range(5))
@pytest.mark.parametrize("decoding", range(5))
@pytest.mark.parametrize("rates", [(60.0,), (60.0, 70.0)])
def test_where_the_lowest_rate_fails_it_finds_the_one_level_that_decodes(start, decoding, rates):
    executive, focus, levels = Executive(ControlRules(rates, 60.0, "Mb/s")), start, []
    for _ in range(16):
        action = executive.decide(Percept(0, focus, focus == decoding, 1e-3, 2e-3, 4e-3, 1, 0.9))
        levels.append(focus)
        focus += (action == RAISE_FOCUS) - (action == LOWER_FOCUS)
    assert decoding in levels


def test_box_actions_are_refused_before_it_acts():
    with pytest.raises(ValueError, match="needs Discrete actions"):
        CDSAgent(gym.make("FiberOFDM-v0", action_type="box"))
