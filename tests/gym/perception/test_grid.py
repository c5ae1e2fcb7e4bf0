from collections import Counter, defaultdict

import numpy as np
import pytest

from cds_gym.ngnle import PRESETS, Channel
from cds_gym.perception import GridPerceptor


def block(channel, frames, seed):
    rng = np.random.default_rng(seed)
    sent = channel.draw(frames, rng)
    return channel(sent, 1.0, channel.nominal_noise, rng), sent


def test_cell_counts_and_box_are_the_papers():
    grid = GridPerceptor()
    assert [grid.cells(focus) for focus in range(3)] == [3_600, 518_400, 74_649_600]
    assert grid.max_focus == 1
    assert GridPerceptor(complexity_threshold=10**8).max_focus == 2
    np.testing.assert_allclose(grid.fit(*block(Channel(), 200, 0)).box_, [[-6, -6], [6, 6]], atol=0.1)


def test_the_complexity_threshold_depends_on_the_observation():
    assert GridPerceptor(2, situations=4).fit(*block(PRESETS["sensor"], 4, 0)).max_focus == 3
    with pytest.raises(ValueError, match=r"74,649,600 cells.*complexity_threshold"):
        GridPerceptor(2).fit(*block(Channel(), 4, 0))
    with pytest.raises(ValueError, match="complexity_threshold"):
        GridPerceptor(4)


@pytest.mark.parametrize(
    "settings",
    [{"precision": 2}, {"precision": []}, {"precision": [0]}, {"probability_box": 96}],
)
def test_bad_settings_are_named(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        GridPerceptor(**settings)


def test_the_probability_box_holds_its_share():
    received, sent = block(Channel(), 100, 0)
    low, high = GridPerceptor(probability_box=0.96).fit(received, sent).box_
    points = np.stack([received.real, received.imag], axis=-1)
    assert ((low <= points) & (points <= high)).all(axis=-1).mean() == pytest.approx(0.96, abs=1e-3)


def test_decisions_are_the_counts_majority_and_empty_cells_fall_back():
    channel = Channel(4, "real", taps=(1.0, 0.3), nominal_noise=0.03)
    (received, sent), other = block(channel, 6, 0), 1.3 * block(channel, 20, 1)[0]
    grid = GridPerceptor(2, situations=4).fit(received[:2], sent[:2]).partial_fit(received[2:], sent[2:])
    low, high = grid.box_[:, 0]

    def keys(frame, n):
        cells = [
            int(np.clip((frame[n - lag] - low) / (high - low) * bins, 0, bins - 1))
            for lag, bins in enumerate([60, 12, 12][: n + 1])
        ]
        return [tuple(cells[:size]) for size in range(len(cells), 0, -1)]

    counts = defaultdict(Counter)
    for (f, n), label in np.ndenumerate(sent):
        for key in keys(received[f], n):
            counts[key][label] += 1
    means, levels_used = np.array([received[sent == label].mean() for label in range(4)]), set()
    for (f, n), label in np.ndenumerate(grid.predict(other)):
        key = next((key for key in keys(other[f], n) if key in counts), ())
        levels_used.add(len(key))
        if key:
            assert counts[key][label] == max(counts[key].values())
        else:
            assert label == np.abs(means - other[f, n]).argmin()
    assert levels_used == {0, 1, 2, 3}


def test_focus_1_halves_the_held_out_error_on_volterra():
    train, (received, sent) = block(PRESETS["volterra"], 8192, 2027), block(PRESETS["volterra"], 512, 2028)
    errors = [np.mean(GridPerceptor(focus).fit(*train).predict(received) != sent) for focus in (0, 1)]
    assert errors[1] <= errors[0] / 2
