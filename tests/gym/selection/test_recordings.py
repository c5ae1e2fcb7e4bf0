import hashlib
import json
import os
import pickle
import shutil
import struct

import gymnasium as gym
import numpy as np
import pytest

from cds_experiments.cli import calibrate_selection as command
from cds_gym.selection import Table, generate, read_recordings
from cds_gym.selection.modulation.data_sets import RecordedSignals, plan

FRAMES = generate("QPSK", 10, 3)
PLANES = np.stack([FRAMES.real, FRAMES.imag], axis=1)


def write_sigmf(path, samples, annotations, captures=({"core:sample_start": 0},), **header):
    path.parent.mkdir(exist_ok=True)
    path.with_name(header.get("core:dataset", f"{path.name}.sigmf-data")).write_bytes(bytes(samples))
    meta = {
        "global": {"core:datatype": "cf32_le", "core:version": "1.2.0", **header},
        "annotations": annotations,
    }
    path.with_suffix(".sigmf-meta").write_text(json.dumps(meta | {"captures": captures}))
    return path.with_suffix(".sigmf-meta")


def span(start, count, label, **more):
    return {"core:sample_start": start, "core:sample_count": count, "core:label": label, **more}


def band(low_hz, high_hz):
    return {"core:freq_lower_edge": low_hz, "core:freq_upper_edge": high_hz}


@pytest.mark.parametrize("protocol", range(6))
@pytest.mark.parametrize("planes", [PLANES, np.asfortranarray(PLANES), PLANES.astype(">f8")])
def test_pickles_of_every_protocol_are_read(tmp_path, protocol, planes):
    (tmp_path / "é 1.pkl").write_bytes(pickle.dumps({("QPSK", np.int64(-4)): planes}, protocol))
    np.testing.assert_equal(read_recordings(tmp_path / "é 1.pkl"), {("QPSK", -4): FRAMES})


def test_a_python_2_pickle_is_read(tmp_path):
    (tmp_path / "old.pkl").write_bytes(
        b"(d(S'QPSK'\nI18\ntcnumpy.core.multiarray\n_reconstruct\n(cnumpy\nndarray\n(I0\ntS'b'\ntR"
        b"(I1\n(I3\nI2\nI128\ntcnumpy\ndtype\n(S'f4'\nI0\nI1\ntR(I3\nS'<'\nNNNI-1\nI-1\nI0\ntbI00\nT"
        + struct.pack("<i", PLANES.nbytes)
        + PLANES.tobytes()
        + b"tbs."
    )
    np.testing.assert_equal(read_recordings(tmp_path / "old.pkl"), {("QPSK", 18): FRAMES})


def test_a_pickle_that_holds_a_call_is_refused_without_making_it(tmp_path):
    class Call:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    (tmp_path / "call.pkl").write_bytes(pickle.dumps({("QPSK", 0): Call()}))
    with pytest.raises(ValueError, match=r"call\.pkl is not a RadioML pickle.*mkdir"):
        read_recordings(tmp_path / "call.pkl")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "content",
    [
        pickle.dumps({("QPSK", 0): PLANES.astype(object)}),
        pickle.dumps({("QPSK", 0): PLANES.tolist()}),
        pickle.dumps({("QPSK", 0): PLANES[0]}),
        pickle.dumps({("QPSK", 0): PLANES[..., :64]}),
        pickle.dumps({("QPSK", 0): PLANES * np.nan}),
        pickle.dumps({"QPSK": PLANES}),
        pickle.dumps(PLANES),
        pickle.dumps({("QPSK", 0): PLANES})[:-99],
        b"",
    ],
    ids=[
        "objects",
        "lists",
        "one frame",
        "short frames",
        "NaN",
        "no SNR",
        "bare array",
        "truncated",
        "empty",
    ],
)
def test_other_pickles_are_refused_by_name(tmp_path, content):
    (tmp_path / "bad.pkl").write_bytes(content)
    with pytest.raises(ValueError, match=r"bad\.pkl"):
        read_recordings(tmp_path / "bad.pkl")


def test_sigmf_annotations_become_groups_of_frames(tmp_path):
    pytest.importorskip("sigmf")
    samples = np.arange(700).astype(np.complex64)
    notes = [span(0, 300, "A", **{"lab:snr_db": 9.4}), {"core:sample_start": 400, "core:label": "B"}]
    write_sigmf(tmp_path / "one", samples, notes)
    whole_numbers = np.full(256, 2**14, "<i2")
    write_sigmf(
        tmp_path / "two", whole_numbers, [span(0, 128, "A")], **{"core:datatype": "ci16_le", "x:snr": 10}
    )
    expected = {
        ("A", 10): np.vstack([samples[:256].reshape(2, 128), np.full(128, 0.5 + 0.5j)]),
        ("B", None): samples[400:656].reshape(2, 128),
    }
    np.testing.assert_equal(read_recordings(tmp_path), expected)


@pytest.mark.parametrize(
    ("kind", "ending"), [("tar", ""), ("gztar", ".gz"), ("xztar", ".xz"), ("zip", ".zip")]
)
def test_an_archive_gives_all_its_recordings_and_its_unpacked_copy_adds_none(tmp_path, kind, ending):
    pytest.importorskip("sigmf")
    for frame, label in zip(FRAMES, ["A", "B", "a "], strict=True):
        checksum = {"core:sha512": hashlib.sha512(frame).hexdigest()}
        write_sigmf(tmp_path / "week" / f"day {ord(label[0])}", frame, [span(0, 128, label)], **checksum)
    archive = tmp_path / f"week.sigmf{ending}"
    shutil.move(shutil.make_archive(tmp_path / "packed", kind, tmp_path, "week"), archive)
    for source in (archive, tmp_path):
        np.testing.assert_equal(read_recordings(source), {("A", None): FRAMES[::2], ("B", None): FRAMES[[1]]})
    write_sigmf(tmp_path / "other", FRAMES, [span(0, 128, "C")])
    with pytest.raises(ValueError, match="labels the same samples 'C' and 'A'"):
        read_recordings(tmp_path)
    archive.write_bytes(archive.read_bytes()[:600])
    with pytest.raises(ValueError, match=r"cannot use the SigMF recording .*week\.sigmf"):
        read_recordings(archive)


@pytest.mark.parametrize("offset", [0, 1000])
@pytest.mark.parametrize("dataset", [{}, {"core:dataset": "bursts.dat"}])
def test_header_and_trailing_bytes_are_not_samples(tmp_path, offset, dataset):
    pytest.importorskip("sigmf")
    samples = FRAMES.ravel()
    content = b"\xff" * 5 + samples[:200].tobytes() + b"\xff" * 16 + samples[200:].tobytes() + b"\xff" * 1024
    captures = [{"core:sample_start": offset + i, "core:header_bytes": n} for i, n in ((0, 5), (200, 16))]
    notes = [span(offset, 256, "A"), {"core:sample_start": offset + 256, "core:label": "B"}]
    header = {"core:offset": offset, "core:trailing_bytes": 1024} | dataset
    path = write_sigmf(tmp_path / "bursts", content, notes, captures, **header)
    np.testing.assert_equal(read_recordings(path), {("A", None): FRAMES[:2], ("B", None): FRAMES[2:]})


@pytest.mark.parametrize(("centre_hz", "edges_from_hz"), [(0, 0), (1e9, 1e9), (1e9, 0)])
def test_each_band_is_filtered_out_and_centred(tmp_path, centre_hz, edges_from_hz):
    pytest.importorskip("sigmf")
    tone = {hertz: np.exp(2j * np.pi * hertz * np.arange(128) / 128) for hertz in (-29, 1, 2, 42)}
    notes = [
        span(0, 128, str(mid), **band(edges_from_hz + mid - 9, edges_from_hz + mid + 9)) for mid in (-30, 40)
    ]
    captures = [{"core:sample_start": 0, "core:frequency": centre_hz}]
    samples = (tone[-29] + tone[42]).astype("<c8")
    groups = read_recordings(
        write_sigmf(tmp_path / "wide", samples, notes, captures, **{"core:sample_rate": 128})
    )
    np.testing.assert_allclose([groups["-30", None][0], groups["40", None][0]], [tone[1], tone[2]], atol=1e-5)


@pytest.mark.parametrize(
    "fields",
    [
        {"x:SNRdB": 10},
        {"x:SNR (dB)": "10.3 dB"},
        {"signal-to-noise_ratio": 10},
        {"x:measuredSnr": 10, "x:snr_method": "M2M4"},
        {"x:snr_linear": 11},
        {"x:snr": 10, "x:snr_target": 20},
    ],
)
def test_the_snr_is_found_under_any_spelling_and_in_any_scope(tmp_path, fields):
    pytest.importorskip("sigmf")
    for note, capture in ((fields, {"x:snr": 0}), ({}, fields)):
        captures = [{"core:sample_start": 0} | capture]
        path = write_sigmf(tmp_path / "one", FRAMES, [span(0, 128, "A", **note)], captures)
        assert list(read_recordings(path)) == [("A", 10)]


@pytest.mark.parametrize(
    ("notes", "header", "cause"),
    [
        ([], {}, "core:label"),
        ([span(0, 256, "A"), span(128, 128, "B")], {}, "overlaps"),
        ([span(0, 1280, "A")], {}, "EOF"),
        ([span(0, 128, "A")], {"core:datatype": "rf32_le"}, "complex"),
        ([span(0, 128, "A")], {"x:snr": "high"}, "finite number"),
        ([span(0, 128, "A")], {"x:snr_set": 4, "x:snr_seen": 8}, "could each be the SNR"),
        ([span(0, 128, "A")], {"core:sha512": "00"}, "do not match core:sha512"),
        ([span(0, 128, "A", **band(1, 2))], {}, "has no 'core:sample_rate'"),
        ([span(0, 128, "A", **band(8, 9))], {"core:sample_rate": 8}, "no band within"),
        (
            [span(0, 128, "A", **band(0, 2)), span(0, 128, "B", **band(1, 3))],
            {"core:sample_rate": 8},
            "overlaps",
        ),
    ],
)
def test_unusable_sigmf_names_the_file_and_the_cause(tmp_path, notes, header, cause):
    pytest.importorskip("sigmf")
    with pytest.raises(ValueError, match=rf"bad\.sigmf-meta.*{cause}"):
        read_recordings(write_sigmf(tmp_path / "bad", FRAMES, notes, **header))


def test_splits_of_a_recording_share_no_frame_and_a_data_set_repeats_none():
    rng = np.random.default_rng(0)
    signals = RecordedSignals({(name, 4.0): np.exp(1j * rng.random((90, 128))) for name in "ABCDE"})
    used = {}
    for data_set in plan(signals, (5, 5, 5), (1, 1, 1)):
        frames = {frame.tobytes() for frame in data_set.frames(signals)[0]}
        assert len(frames) == data_set.train_frames + data_set.test_frames
        used.setdefault(data_set.split, set()).update(frames)
    assert len(set.union(*used.values())) == sum(map(len, used.values()))


def test_too_few_recordings_are_refused():
    with pytest.raises(ValueError, match="two modulations with 60 frames"):
        RecordedSignals({("QPSK", 0.0): FRAMES, ("BPSK", 0.0): FRAMES})


def test_a_users_pickle_becomes_a_table_that_the_environment_plays(tmp_path, monkeypatch):
    monkeypatch.setattr(command, "QUICK", {"varied": (1, 1, 1), "copies": (0, 0, 0)})
    frames = {(name, 18): generate(name, 18, 60) for name in ("AM-DSB", "BPSK")}
    source = tmp_path / "mine.pkl"
    source.write_bytes(pickle.dumps({key: np.stack([x.real, x.imag], axis=1) for key, x in frames.items()}))
    path = command.calibrate_selection(source, tmp_path, quick=True)
    table = Table.load(path)
    assert np.median(table.accuracy) > 0.95
    assert (table.seconds > 0).all()
    assert sorted(tmp_path.iterdir()) == [source, path]
    env = gym.make("cds_gym:AlgorithmSelection-v0", source=path, split="test", render_mode="ansi")
    env.reset(seed=0)
    assert "2 modulations at 18 dB" in env.render()
    with pytest.raises(ValueError, match="exists already"):
        command.calibrate_selection(source, tmp_path, quick=True)
