import numpy as np
import pytest

from cds_gym.radio.link import decoded_ber, uncoded_ber
from cds_gym.radio.rules import BITS_PER_SYMBOL, CODES, MISSIONS, MODULATIONS, ber_utility, power_utility

# Which of the encoder's two outputs are sent, for each input bit of a period.
PUNCTURING = {"1/2": [[1, 1]], "2/3": [[1, 1], [1, 0]], "3/4": [[1, 1], [1, 0], [0, 1]]}
# The two output bits for each content of the 7-bit register, whose newest bit is the highest.
OUTPUTS = np.bitwise_count(np.arange(128)[:, None] & [0o133, 0o171]).astype(int) % 2


@pytest.mark.parametrize(
    ("modulation", "sinr_db"),
    [
        *[("BPSK", -5), ("BPSK", 5), ("QPSK", 0), ("QPSK", 8)],
        *[("16-QAM", 0), ("16-QAM", 14), ("64-QAM", -3), ("64-QAM", 8), ("64-QAM", 20)],
    ],
)
def test_uncoded_ber_matches_a_bit_level_simulation(modulation, sinr_db):
    rng = np.random.default_rng(0)
    bits = BITS_PER_SYMBOL[MODULATIONS.index(modulation)]
    axes = min(bits, 2)
    width = bits // axes
    sent = rng.integers(2, size=(200_000, axes, width))
    positions = np.bitwise_xor.accumulate(sent, axis=-1) @ 2 ** np.arange(width)[::-1]  # Gray to binary
    symbols = 2 * positions - (2**width - 1)
    noise_density = np.mean(np.sum(symbols**2, axis=1)) / 10 ** (sinr_db / 10)
    received = symbols + rng.normal(0, np.sqrt(noise_density / 2), symbols.shape)
    nearest = np.clip(np.rint((received + 2**width - 1) / 2), 0, 2**width - 1).astype(int)
    decided = (nearest ^ nearest >> 1)[..., None] >> np.arange(width)[::-1] & 1
    errors = np.sum(decided != sent)
    assert errors > 1000
    assert abs(errors - sent.size * uncoded_ber(modulation, sinr_db)) < 4 * np.sqrt(errors)


def test_uncoded_ber_gives_textbook_values():
    assert uncoded_ber("BPSK", 9.588) == pytest.approx(1e-5, rel=0.005)
    assert uncoded_ber("16-QAM", [14.94, 13.86]) == pytest.approx([4.7e-3, 1.03e-2], rel=0.01)


@pytest.mark.parametrize("code", CODES[:3], ids=lambda code: code.name)
def test_the_spectra_are_those_of_the_trellis(code):
    kept, top = PUNCTURING[code.name], code.spectrum[-1][0]
    spectrum = np.zeros(top + 1, int)
    for phase in range(len(kept)):
        paths = {(0, 0): (1, 0)}  # (state, distance) to (paths, their wrong input bits)
        step = phase
        while paths:
            grown = {}
            for (state, distance), (count, wrong) in paths.items():
                for bit in (0, 1) if state else (1,):
                    register = bit << 6 | state
                    key = register >> 1, distance + int(OUTPUTS[register] @ kept[step % len(kept)])
                    if key[1] <= top and key[0] == 0:
                        spectrum[key[1]] += wrong
                    elif key[1] <= top:
                        before = grown.get(key, (0, 0))
                        grown[key] = before[0] + count, before[1] + wrong + bit * count
            paths, step = grown, step + 1
    assert [(distance, weight) for distance, weight in enumerate(spectrum) if weight] == list(code.spectrum)


@pytest.mark.parametrize(("code", "sinr_db"), [("1/2", 1.5), ("2/3", 3.25), ("3/4", 4.0)])
def test_decoded_ber_bounds_a_viterbi_decoders_to_within_half_a_decibel(code, sinr_db):
    channel_ber = uncoded_ber("BPSK", sinr_db)
    rng = np.random.default_rng(0)
    frames, length = 400, 600
    sent = rng.integers(2, size=(length, frames))
    metrics, state = np.where(np.arange(64) == 0, 0, 1000) + np.zeros((frames, 1), int), np.zeros(frames, int)
    choices = []
    for step, bits in enumerate(sent):
        register = bits << 6 | state
        state = register >> 1
        received = OUTPUTS[register] ^ (rng.random((frames, 2)) < channel_ber)
        kept = PUNCTURING[code][step % len(PUNCTURING[code])]
        costs = (np.array([[0, 0], [0, 1], [1, 0], [1, 1]])[:, None] ^ OUTPUTS) @ kept
        totals = np.tile(metrics, 2) + costs[received @ [2, 1]]
        choices.append(totals[:, 1::2] + rng.integers(2, size=(frames, 1)) <= totals[:, 0::2])  # ties by lot
        metrics = np.minimum(totals[:, 0::2], totals[:, 1::2])
    state, decoded = metrics.argmin(axis=1), []
    for choice in reversed(choices):
        decoded.append(state >> 5)
        state = (state << 1 | choice[np.arange(frames), state]) & 63
    measured = np.mean((np.array(decoded[::-1]) != sent)[:-60])  # the last bits lack their tail
    assert decoded_ber(code, uncoded_ber("BPSK", sinr_db + 0.5)) < measured < decoded_ber(code, channel_ber)


@pytest.mark.parametrize("code", CODES, ids=lambda code: code.name)
@pytest.mark.parametrize("modulation", MODULATIONS)
def test_ber_falls_from_a_coin_toss_as_the_sinr_rises(modulation, code):
    ber = decoded_ber(code.name, uncoded_ber(modulation, np.linspace(-60, 12, 200)))
    assert 0.499 < ber[0] <= 0.5
    assert (np.diff(ber) < 0).all()


def test_the_papers_ber_utility_gives_the_known_answers():
    assert ber_utility(np.array([1e-7, 1e-6, 1e-5]), paper=True) == pytest.approx(
        [0.9997, 0.8808, 0.018], abs=5e-5
    )
    assert ber_utility(1e-4, paper=True) < 1e-4


def test_the_default_ber_utility_rises_everywhere_as_ber_falls():
    ber = np.geomspace(0.5, 1e-30, 300)
    assert ber_utility(ber) == pytest.approx(np.tanh(-np.log10(2 * ber) / 4.13))
    assert (np.diff(ber_utility(ber)) > 0).all()
    assert ber_utility(np.array([0.5, 1e-6, 0])) == pytest.approx([0, 0.8808, 1], abs=5e-4)


def test_power_utility_and_weights_are_the_papers():
    assert power_utility(np.array([0, 85, 255])) == pytest.approx(-np.array([25, 50, 100]) / 75 + 4 / 3)
    assert MISSIONS["ber"] == pytest.approx(np.array([0.8, 0.0725, 0.0725]) / 0.945)
    assert [sum(weights) for weights in MISSIONS.values()] == pytest.approx([1, 1, 1])
