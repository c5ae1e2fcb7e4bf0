import numpy as np
import pytest

from cds_gym.fiber import transmit_symbol_level
from cds_gym.ngnle import PRESETS
from cds_gym.perception import VoronoiPerceptor
from cds_gym.perception.outliers import tamed
from cds_gym.perception.samples import labelled


@pytest.mark.parametrize("name", [*PRESETS, "fibre"])
@pytest.mark.parametrize(("memory", "noise"), [(0.3, 0.002), (1, 0.02), (4, 0.15)])
def test_the_shipped_channels_have_no_wild_samples(name, memory, noise):
    rng = np.random.default_rng(0)
    if name == "fibre":
        sent, received = transmit_symbol_level(noise, 30 * memory, 1024, rng)
    else:
        sent = PRESETS[name].draw(1024, rng)
        received = PRESETS[name](sent, memory, noise, rng)
    samples, labels, _ = labelled(received, sent, 16)
    assert tamed(samples, labels) is samples


def test_only_the_wild_value_is_replaced_and_a_rare_distant_situation_stays():
    rng = np.random.default_rng(0)
    labels = np.r_[rng.integers(2, size=2000), 2, 2, 2]
    samples = (np.array([0, 1, 500])[labels, None] + rng.normal(0, 0.1, (2003, 2))).astype(np.float32)
    spoiled, row = samples.copy(), labels.argmax() - 1
    spoiled[row, 1] = 1e6
    result = tamed(spoiled, labels)
    assert np.argwhere(result != samples).tolist() == [[row, 1]]
    assert result[row, 1] == pytest.approx(labels[row], abs=0.02)
    assert spoiled[row, 1] == 1e6


def test_a_wild_sample_that_never_gets_its_label_moves_no_cell_far():
    rng = np.random.default_rng(0)
    sent = rng.integers(4, size=4000)
    received = sent + rng.normal(0, 0.2, 4000)
    model = VoronoiPerceptor(0, 4, patience=0).fit(received, sent)
    model.hold(np.r_[received[:100], 1e4])
    assert np.abs(model.structure_.centres).max() < 5
