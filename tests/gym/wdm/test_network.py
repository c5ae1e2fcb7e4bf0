"""Networks, routing, first fit and the tables that go with them."""

from dataclasses import replace

import numpy as np
import pytest

from cds_gym.fiber import Span
from cds_gym.wdm import Grid, Lightpath, Network, OpticalLink, Trace, gsnr_db
from cds_gym.wdm.gaussian_noise import noise_terms
from cds_gym.wdm.lightpaths import draw, place
from cds_gym.wdm.modes import checked_modes, default_modes
from cds_gym.wdm.network import line_network

TRIANGLE = Network(
    [OpticalLink("A", "B", [Span()]), OpticalLink("B", "C", [Span()]), OpticalLink("A", "C", [Span()] * 3)],
    Grid(slots=3),
)


def test_the_terms_add_up_to_gsnr_and_an_offset_is_a_launch_power():
    spans, frequencies, powers_dbm = [Span(70), Span(95)], [193.0, 193.1, 193.3], np.array([0, 3, -1])
    amplifier, interference = noise_terms(spans, frequencies, 64, [2, -1])
    watts = 1e-3 * 10 ** (powers_dbm / 10)
    each = [
        gsnr_db([span], frequencies, 64, powers_dbm + db) for span, db in zip(spans, [2, -1], strict=True)
    ]
    expected = np.sum(10 ** (-np.array(each) / 10), axis=0)
    assert amplifier / watts + interference @ watts**2 == pytest.approx(expected, rel=1e-5)


def test_demands_take_the_least_fibre_and_the_first_slot_left_by_given_lightpaths():
    placed = place(TRIANGLE, [("A", "C"), ("A", "B"), Lightpath(("B", "C"), 0)])
    assert placed == (Lightpath(("A", "B", "C"), 1), Lightpath(("A", "B"), 0), Lightpath(("B", "C"), 0))


@pytest.mark.parametrize(
    ("demands", "cause"),
    [
        ([("A", "B")] * 4, "demand 4 finds no slot"),
        ([("C", "A")], "no route leads"),
        ([("A", "D")], "no node 'D'"),
        ([("A", "A")], "two nodes or more"),
        (["AB"], "pair of nodes"),
        ([Lightpath(("A", "B"), 1)] * 2, "two lightpaths take slot 1"),
    ],
)
def test_impossible_demands_are_refused_by_cause(demands, cause):
    with pytest.raises(ValueError, match=cause):
        place(TRIANGLE, demands)


def test_drawn_lightpaths_never_collide_and_a_full_network_says_so():
    rng = np.random.default_rng(0)
    network = line_network(200, rng)
    drawn = draw(network, 200, rng, 6)
    assert place(network, drawn) == drawn and max(len(each.route) for each in drawn) == 7
    with pytest.raises(ValueError, match="full after"):
        draw(TRIANGLE, 7, rng)


def test_fixed_noise_counts_the_ends_by_half_and_not_the_nodes_between():
    network = replace(TRIANGLE, add_drop_osnr_db={"A": 30, "B": 10, "C": 30})
    assert network.fixed_noise(("A", "B", "C"), 25) == pytest.approx(2e-3)


def test_modes_are_sorted_and_must_trade_snr_for_rate():
    assert checked_modes(default_modes()[::-1]) == default_modes()
    with pytest.raises(ValueError, match="faster mode must need more"):
        checked_modes([(100, 9), (200, 8)])


def test_a_traces_splits_follow_each_other_in_time():
    trace = Trace(np.arange(40.0).reshape(20, 2), 1)
    parts = [trace.stretch(split) for split in ("train", "validation", "test")]
    assert np.array_equal(np.concatenate(parts), trace.snr_db) and list(map(len, parts)) == [10, 4, 6]
