"""A recording as an environment: which rows each block holds, and what the loop makes of them."""

import copy
import pickle
from itertools import combinations, product
from statistics import NormalDist

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from gymnasium.utils.env_checker import check_env

import cds_gym
from cds_experiments.experiment import AgentSpec, EnvSpec, Experiment, run_experiment
from cds_gym._support.fingerprint import input_digests
from cds_gym.control.tables.calibration import setup_of
from cds_gym.ngnle.recordings.channel import Recorded
from cds_gym.perception import EqualizingPerceptor, GridPerceptor
from cds_gym.spec import HOLD, RAISE_FOCUS, SPLITS

DEVIATIONS = {10: 0.3, 25: 0.5, 26: 0.8}  # of the noise at each rate
ROWS = 6 * 64 * 126  # at each rate


def save(path, seed=0, labels=(0, 1), rows=ROWS):
    """Levels ±1 in Gaussian noise."""
    rng = np.random.default_rng(seed)
    sent = rng.integers(2, size=3 * rows)
    observed = 2 * sent - 1 + np.repeat(list(DEVIATIONS.values()), rows) * rng.standard_normal(len(sent))
    np.savez(
        path, rate_gbps=np.repeat(list(DEVIATIONS), rows), situation=np.array(labels)[sent], observed=observed
    )
    return path


def make(path, perceptor="sequence", **settings):
    return gym.make("NGNLE-v0", recording=path, perceptor=perceptor, **settings).unwrapped


def errors_at_each_rate(env):
    env.reset(seed=0)
    errors = []
    for _ in DEVIATIONS:
        errors.append(np.mean([env.step(HOLD)[4]["ber"] for _ in range(12)]))
        env.step(HOLD + 1)
    return errors


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    return save(tmp_path_factory.mktemp("lab") / "lab.npz")


@pytest.fixture(scope="module")
def numbered(tmp_path_factory):
    """Each observation is its own row's number, and the rate changes in runs that frames do not divide."""
    path, rate = tmp_path_factory.mktemp("numbered") / "rows.npz", np.arange(180_000) // 1000 % 3 + 1
    sent = np.random.default_rng(0).integers(3, size=len(rate))
    np.savez(path, rate=rate, situation=sent, observed=np.arange(len(rate)))
    return path, rate, sent


@pytest.mark.parametrize("frame_rows", [None, 126], ids=["stream", "bursts"])
def test_blocks_hold_distinct_consecutive_rows_and_no_two_pools_share_one(numbered, frame_rows):
    path, rate, sent = numbered
    rng, pools = np.random.default_rng(0), []
    for split, index, side in product(SPLITS, range(3), (0, 1)):
        setup = make({"path": path, "frame_rows": frame_rows}, split=split).setup
        labels, received = setup.channel.send(1, setup.memory[index], setup.rules.frames, rng, side)
        rows = received.astype(int)
        assert (np.diff(rows) == 1).all() and len(np.unique(rows)) == setup.rules.frames * 126
        assert (rate[rows] == index + 1).all() and np.array_equal(labels, sent[rows])
        assert (rows // 60_000 == SPLITS.index(split)).all()
        assert (np.diff(rows.ravel()) > 0).all() == (frame_rows is None)
        # Calibration's larger request goes through the pool again and again.
        rows = np.unique(setup.channel.send(1, setup.memory[index], 6400, rng, side)[1])
        assert len(rows) == 70 * 126
        pools.append(set(rows))
    assert all(a.isdisjoint(b) for a, b in combinations(pools, 2))


def test_a_cycle_is_never_scored_on_rows_that_its_model_learned_from(numbered):
    overlaps = []

    class Watcher(GridPerceptor):
        def fit(self, received, sent):
            self.learned = received
            return super().fit(received, sent)

        def decide(self, received):
            overlaps.append(np.isin(received, self.learned).mean())
            return super().decide(received)

        def predict(self, received):  # of scaled residuals, which are not the block
            return super().decide(received)[0]

    env = make(numbered[0], perceptor=Watcher, cycles=5, thresholds=(0.5, 0.5))
    for _ in range(2):
        env.reset(seed=1)
        for action in (HOLD, HOLD, HOLD + 1, HOLD - 1, HOLD):
            env.step(action)
    assert overlaps == [0] * 12


def test_error_rates_match_the_closed_form_at_symbol_and_table_fidelity(lab):
    expected = [NormalDist().cdf(-1 / deviation) for deviation in DEVIATIONS.values()]
    env = make(lab, split="test")
    assert (env.rules.rates, env.rules.rate_unit, env.rules.frames) == ((10, 25, 26), "gbps", 32)
    assert errors_at_each_rate(env) == pytest.approx(expected, rel=0.15, abs=5e-4)
    with pytest.raises(ValueError, match="calibrate"):
        env.oracle_return()

    cds_gym.calibrate("NGNLE-v0", recording=lab, perceptor="sequence", split="test")
    table = make(lab, split="test", fidelity="table")
    assert errors_at_each_rate(table) == pytest.approx(expected, rel=0.2, abs=5e-4)
    assert set(env.oracle_plan()["rate"]) == {10}
    with pytest.raises(ValueError, match="calibrate"):
        make(lab, split="train", fidelity="table")


def test_a_stream_keeps_its_history_and_bursts_have_none(tmp_path):
    """Each symbol shows only in the next row, and an echo hides it there unless the rows before are known."""
    rng = np.random.default_rng(0)
    sent = rng.integers(2, size=60_000)
    observed = np.roll(sent, 1) + 0.6 * np.roll(sent, 2) + rng.normal(0, 0.01, len(sent))
    np.savez(path := tmp_path / "a.npz", rate=np.repeat([1, 2], 30_000), sent=sent, received=observed)
    errors = []
    for frame_rows in (None, 126):
        env = make({"path": path, "frame_rows": frame_rows}, thresholds=(0.5, 0.5))
        env.reset(seed=0)
        errors.append([env.step(action)[4]["ber"] for action in [RAISE_FOCUS] * 2 + [HOLD] * 4][2:])
    assert max(errors[0]) < 2e-6 and np.mean(errors[1]) == pytest.approx(0.5 / 126, rel=0.3)


@pytest.mark.parametrize(
    "perceptor", [None, EqualizingPerceptor(samples_per_symbol=2)], ids=["default", "given"]
)
def test_by_default_a_capture_is_equalised(tmp_path, perceptor):
    """An echo 20 symbols late closes the eye, and is out of the sequence perceptor's reach."""
    rng = np.random.default_rng(0)
    wave = np.repeat(sent := rng.choice([-3, -1, 1, 3], 13_000), 2)
    wave = wave + 0.3 * np.roll(wave, 40) + rng.normal(0, 0.25, len(wave))
    np.savez(tmp_path / "a.npz", tx=sent, rx=np.roll(wave, 700))
    errors = [make(tmp_path / "a.npz", name).reset(seed=0)[1]["ber"] for name in (perceptor, "sequence")]
    assert errors[0] < 0.01 < 0.05 < errors[1]


def test_a_list_of_files_gives_several_rates(tmp_path):
    rng, sources = np.random.default_rng(0), []
    for rate, deviation in reversed(DEVIATIONS.items()):
        sent = 2.0 * rng.integers(2, size=ROWS) - 1
        received = np.roll(sent + rng.normal(0, deviation, ROWS), rate)[:-7]
        np.savez(tmp_path / f"{rate}.npz", tx=sent / sent.std(), rx=received, rate=rate)
        np.savez(tmp_path / f"bare {rate}.npz", a=received, b=sent)
        sources.append(tmp_path / f"{rate}.npz")
    bare = [path.with_name(f"bare {path.name}") for path in sources]
    envs = [
        make(sources),
        make(bare, rates=[26, 25, 10]),
        make([{"path": p, "rate": int(p.stem[5:])} for p in bare]),
    ]
    assert len({env.setup.channel.frames.digest for env in envs}) == 1 and envs[0].rules.rates == (10, 25, 26)
    expected = [NormalDist().cdf(-1 / deviation) for deviation in DEVIATIONS.values()]
    assert errors_at_each_rate(envs[0]) == pytest.approx(expected, rel=0.2, abs=5e-4)
    np.savez(tmp_path / "other.npz", sent=sent + 1, received=received, rate=30)
    for source, settings, cause in [
        (bare, {}, "bare 26.npz has no rate"),
        (bare, {"rates": [1, 2]}, "one for each of the 3 files"),
        ([*sources, tmp_path / "other.npz"], {}, "other.npz has other situations"),
    ]:
        with pytest.raises(ValueError, match=cause):
            make(source, **settings)


def test_one_rate_leaves_the_focus_to_command_at_both_fidelities(tmp_path):
    rng = np.random.default_rng(0)
    sent = rng.integers(2, size=20_000)
    np.save(path := tmp_path / "a.npy", [sent + rng.normal(0, 0.25, len(sent)), sent])
    cds_gym.calibrate("NGNLE-v0", recording=path, perceptor="grid")
    for fidelity in ("symbol", "table"):
        env = make(path, "grid", fidelity=fidelity, render_mode="ansi")
        env.reset(seed=0)
        steps = [env.step(action) for action in (HOLD, HOLD + 3, 0, RAISE_FOCUS)]
        assert [(step[4]["rate"], step[4]["focus"]) for step in steps] == [(1, 0), (1, 0), (1, 0), (1, 1)]
        assert all(step[0] in env.observation_space for step in steps) and env.render()
        assert steps[0][4]["ber"] == pytest.approx(NormalDist().cdf(-2), rel=0.5)


def test_editing_a_file_named_with_its_variable_changes_the_fingerprint(tmp_path):
    settings = {"recording": [{"sent": f"{tmp_path}/a.npz:situation"}]}
    digests = [save(tmp_path / "a.npz", seed, rows=9) and input_digests(settings) for seed in (0, 1)]
    assert digests[0] != digests[1]


def test_a_pattern_that_repeats_is_told(tmp_path, caplog):
    rng = np.random.default_rng(0)
    sent = rng.integers(2, size=1000)
    np.savez(
        tmp_path / "a.npz", rate=np.repeat([1, 2], 3000), sent=np.tile(sent, 6), received=rng.random(6000)
    )
    make(save(tmp_path / "fresh.npz", rows=3000))
    assert not caplog.text
    make(tmp_path / "a.npz")
    assert "repeat the training ones" in caplog.text


def test_the_runner_keeps_the_splits_apart_and_has_an_oracle_once_calibrated(lab, tmp_path, monkeypatch):
    settings = {"recording": str(lab), "perceptor": "grid", "cycles": 8}
    splits, send = [], Recorded.send
    monkeypatch.setattr(Recorded, "send", lambda self, *a: splits.append(self.split) or send(self, *a))

    def run(name, **more):
        experiment = Experiment([EnvSpec("NGNLE-v0", settings | more)], [AgentSpec("fixed")], 100, 1, 2)
        run_experiment(experiment, tmp_path / name, jobs=1)
        return pd.read_csv(tmp_path / name / "results.csv")

    assert run("symbol").oracle_share.isna().all()
    assert "test" in splits and set(splits) != {"test"}
    assert len(cds_gym.calibrate("NGNLE-v0", **settings)) == 3
    assert run("table", fidelity="table").oracle_share.between(0.8, 1.05).all()


def test_it_passes_the_checker_and_copies_continue_alike(lab):
    env = make(lab)
    check_env(env, skip_render_check=True)
    env.reset(seed=3)
    twins = [env, copy.deepcopy(env), pickle.loads(pickle.dumps(env))]
    first, *others = (twin.step(HOLD + 1)[0] for twin in twins)
    assert all(np.array_equal(first, other) for other in others)


def test_environments_share_one_copy_and_tables_follow_the_data(tmp_path):
    path = save(tmp_path / "a.npz", rows=3000)
    first = make(path).setup.channel
    assert make(path, split="test").setup.channel.frames is first.frames
    assert make(path, split="test").setup.channel.identity() != first.identity()
    assert make(save(tmp_path / "b.npz", rows=3000)).setup.channel.identity() == first.identity()
    assert make(save(path, seed=1, rows=3000)).setup.channel.identity() != first.identity()


@pytest.mark.parametrize(
    ("rows", "frame_rows", "frames"), [(2688, 14, 32), (24_191, 63, 32), (151_200, 126, 100)]
)
def test_the_default_block_fits_the_data(tmp_path, rows, frame_rows, frames):
    setup = make(save(tmp_path / "a.npz", rows=rows)).setup
    assert (setup.channel.frames.length, setup.rules.frames) == (frame_rows, frames)


@pytest.mark.parametrize(
    ("labels", "errors"),
    [((0, 1), "bits"), ((1, 2), "bits"), ((-1, 1), "decisions"), (("a", "b"), "decisions")],
)
def test_errors_count_by_bits_only_where_labels_say_which(tmp_path, labels, errors):
    assert make(save(tmp_path / "a.npz", labels=labels, rows=3000)).setup.channel.errors == errors


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"frames": 65}, r"lab\.npz: too few rows at rate 10: it has 48,384 and needs 49,140"),
        ({"frames": "many"}, "frames must be a whole number"),
        ({"situations": 4}, "situations is 4, but the recording has 2"),
        ({"scenario": "drifting"}, "scenario cannot be set together with recording"),
        ({"preset": "sensor"}, "preset cannot"),
        ({"channel": print}, "channel cannot"),
        ({"nominal_noise": 0.1}, "nominal_noise cannot"),
        ({"power_control": True}, "power_control cannot"),
        ({"recording": 3}, "path must be a file's name"),
        ({"recording": {"observed": "I"}}, "path must be a file's name"),
        ({"recording": {"path": "a.csv", "observed": [1]}}, "must be names"),
        ({"recording": {"path": "a.csv", "frame_rows": 0}}, "frame_rows must be"),
        ({"recording": {"path": "a.csv", "sheet": 1}}, "not 'sheet'"),
    ],
)
def test_wrong_settings_are_refused(lab, settings, cause):
    with pytest.raises(ValueError, match=cause):
        setup_of("NGNLE-v0", {"recording": lab, **settings})
