"""Captures as labs save them: sent and received apart, out of step, and with no rate."""

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat
from scipy.signal import max_len_seq

from cds_gym.ngnle.recordings.alignment import align, repeats
from cds_gym.ngnle.recordings.capture import read_capture
from cds_gym.ngnle.recordings.recording import Recording

RNG = np.random.default_rng(0)
SYMBOLS, DELAY = 3000, 29
SENT = RNG.integers(16, size=SYMBOLS)
POINTS = np.add.outer([-3, -1, 1, 3], [-3j, -1j, 1j, 3j]).ravel() / np.sqrt(10)
TX = POINTS[SENT]
RX = (np.roll(TX, DELAY) + 0.05 * RNG.standard_normal(2 * SYMBOLS).view(complex)).round(4)
TIME = np.arange(SYMBOLS) * 1e-9


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(source):
    return read_capture(Recording.of(source))


def planes(values):
    return np.column_stack([values.real, values.imag])


def csv(name, options=(), **columns):
    pd.DataFrame(columns).to_csv(name, **{"index": False} | dict(options))
    return name


def npy(name, values):
    np.save(name, values)
    return name


def txt(name, values, **options):
    np.savetxt(name, values, **options)
    return name


def mat(**variables):
    savemat("lab.mat", variables)
    return "lab.mat"


GERMAN = {"sep": ";", "decimal": ",", "header": False}
SAVED = {
    "two columns of one array": lambda: mat(data=np.column_stack([RX, TX]), fs=2e9),
    "two rows of one array": lambda: npy("a.npy", np.stack([TX, RX])),
    "that array, named twice": lambda: {"sent": f"{mat(a=[TX, RX], b=TIME)}:a", "received": "lab.mat:a"},
    "columns by number": lambda: {"sent": f"{npy('a.npy', [RX, RX, TX])}:2", "received": "a.npy:[0]"},
    "any names": lambda: mat(x=TX, y=RX, t=TIME, taps=RNG.random(31)),
    "labs' names": lambda: mat(txSym=TX, rxSym=RX, equalised=RX[::-1]),
    "fields of a struct": lambda: mat(run={"sent": TX, "received": RX}, fs=1.0),
    "named variables": lambda: {"path": mat(a=TX, b=RX, c=RX[::-1]), "sent": "A", "received": "b"},
    "two files": lambda: {"sent": npy("tx.npy", TX), "received": npy("rx.npy", RX.astype(">c16"))},
    "one array named after both": lambda: mat(tx_rx=[TX, RX], gate=np.arange(5000) > 9),
    "labels": lambda: mat(sent=SENT + 1, received=RX),
    "rounding noise": lambda: mat(x=TX + 1e-3 * RNG.standard_normal(2 * SYMBOLS).view(complex), y=RX),
    "mixed precision": lambda: mat(x=np.where(np.arange(SYMBOLS) % 2, TX, TX.round(3)), y=RX),
    "I and Q columns": lambda: {"sent": txt("a.txt", planes(TX)), "received": txt("b.txt", planes(RX))},
    "four columns": lambda: txt("a.csv", np.hstack([planes(RX), planes(TX)]), delimiter=",", header="Run 4"),
    "named I and Q": lambda: csv("a.csv", t=TIME, tx_i=TX.real, tx_q=TX.imag, rx_i=RX.real, rx_q=RX.imag),
    "a file each for I and Q": lambda: {
        "sent": [txt("tx_i.txt", TX.real), txt("tx_q.txt", [TX.imag], delimiter=",")],
        "received": [csv("i.csv", GERMAN, i=RX.real), csv("q.csv", **{"0": RX.imag})],
    },
    "a scope's export": lambda: {
        "sent": txt("tx.txt", TX),
        "received": [
            txt(name, np.c_[TIME, part], delimiter=",", comments="", header="Points,3000\nTime,Ampl")
            for name, part in (("c1.csv", RX.real), ("c2.csv", RX.imag))
        ],
    },
}


@pytest.mark.parametrize("form", SAVED)
def test_each_way_of_saving_gives_the_same_capture(form):
    capture = read(SAVED[form]())
    assert capture.alignment == (1, DELAY, False)
    assert np.array_equal(capture.sent, SENT[:-DELAY])
    assert np.array_equal(capture.received.view("F")[:, 0], RX[DELAY:].astype("F"))
    if form != "labels":
        assert np.allclose(capture.labels, POINTS, atol=2e-3)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (lambda: mat(x=TX, y=RX, z=RX[::-1]), "several columns could be 'observed' among 'y', 'z'"),
        (lambda: mat(sent=SENT, values=TX, y=RX), "'values' looks like a copy"),
        (lambda: mat(x=TX), "'x' is used twice"),
        (lambda: mat(sent=TX, received=RX[::-1]), "nothing aligns: lab.mat:sent .* lab.mat:received"),
        (lambda: mat(sent=TX, received=0 * TIME), "nothing aligns"),
        (lambda: mat(sent=RX, received=TX), "these are not symbols"),
        (lambda: {"sent": f"{mat(x=TX, y=RX)}:z", "received": "lab.mat:y"}, "no column is named 'z'"),
        (lambda: {"sent": mat(x=TX), "received": [npy("i.npy", TIME[::-1]), npy("q.npy", RX[1:])]}, "2,999"),
        (lambda: {"sent": "tx.npy"}, "path must be a file's name"),
    ],
)
def test_what_is_unclear_is_refused(source, cause):
    with pytest.raises(ValueError, match=cause):
        read(source())


@pytest.mark.parametrize(("gain", "offset"), [(1e-3, 0.2), (-1e-12, 0), (1, 1e8), (1e13, 0)])
def test_any_gain_and_offset(gain, offset):
    received = read(mat(x=TX, y=gain * RX + offset)).received[:, 0].astype(complex)
    assert abs(np.corrcoef(received, RX[DELAY:])[0, 1]) > 0.99999


def link(sent, size, rng):
    """Rectangular pulses, an echo and noise."""
    wave = np.repeat(sent.astype(float), size)
    return (wave + 0.4 * np.roll(wave, 3 * size) + rng.normal(0, 0.3, len(wave))).astype("f")[:, None]


PRBS = max_len_seq(7)[0].astype(np.uint8)
PATTERNS = {"random": RNG.integers(4, size=5000).astype(np.uint8), "PRBS": max_len_seq(12)[0].astype("B")}


@pytest.mark.parametrize("pattern", PATTERNS)
@pytest.mark.parametrize("size", [1, 2, 3, 8])
@pytest.mark.parametrize("delay", [-1501, -1, 0, 59, 9000])
def test_samples_a_symbol_and_delay_are_found(pattern, size, delay):
    sent, rng = PATTERNS[pattern], np.random.default_rng(1)
    samples = np.vstack([rng.normal(sent.mean(), 0.3, (max(delay, 0), 1)).astype("f"), link(sent, size, rng)])
    samples[200] = 1e9
    assert align(sent, samples[max(-delay, 0) : -116]) == (size, delay, False)


@pytest.mark.parametrize("size", [1, 2])
@pytest.mark.parametrize(("pattern", "laps"), [(PRBS, 200), (PATTERNS["random"], 2)])
def test_one_period_of_a_looped_pattern_labels_the_whole_capture(pattern, laps, size):
    played = np.tile(pattern, laps)
    samples = link(played, size, np.random.default_rng(1))[40 * size :]
    for sent in (pattern, played):
        first, labels, received = align(sent, samples).apply(sent, samples)
        assert first == 40 and np.array_equal(labels, played[40:]) and received.shape == (len(labels), size)
    assert repeats(*np.array_split(labels, 2))


def test_unrelated_streams_never_align_and_fresh_ones_do_not_repeat():
    rng = np.random.default_rng(2)
    for dwell in (1, 1, 1, 5, 40) * 4:
        sent, other = np.repeat(rng.integers(4, size=(2, 4000 // dwell), dtype=np.uint8), dwell, axis=1)
        assert align(sent, link(other, 1, rng)[1:]) is None
        assert not repeats(sent, other)


def test_a_square_law_aligns():
    sent = PATTERNS["random"]
    samples = (np.array([0.2, 1, 2, 3])[sent] * RNG.standard_normal(len(sent))).astype("f")
    assert align(sent, np.roll(samples, 7)[:, None]) == (1, 7, False)


def test_situations_that_last_long_are_taken_as_in_step():
    state = np.repeat(RNG.integers(2, size=20), 200)
    capture = read(mat(situation=state, observed=state + RNG.normal(0, 0.3, len(state))))
    assert capture.alignment == (1, 0, False) and np.array_equal(capture.sent, state)
