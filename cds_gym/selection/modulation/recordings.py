"""Users' own signals, as frames grouped by modulation and SNR."""

import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from cds_gym._support.checks import number
from cds_gym.selection.modulation.radioml import read_radioml
from cds_gym.selection.modulation.signals import FRAME_SAMPLES

MAX_GROUP_FRAMES = 10_000  # kept of each modulation at each SNR; a split's data sets need at most 1,500
SNR_STEP_DB = 2
_SIGMF_ENDINGS = (".sigmf-meta", ".sigmf", ".sigmf.gz", ".sigmf.xz", ".sigmf.zip")

Groups = dict[tuple[str, float | None], np.ndarray]


def read_recordings(source: str | Path) -> Groups:
    """Complex [frames, 128] by (modulation, SNR), from a RadioML pickle or a SigMF file or folder."""
    source = Path(source)
    if source.is_dir():
        paths = sorted(path for path in source.rglob("[!.]*") if path.name.endswith(_SIGMF_ENDINGS))
        if not paths:
            raise ValueError(f"{source} holds no SigMF recording ({', '.join(_SIGMF_ENDINGS)})")
        groups = _read_sigmf(paths)
    elif source.name.endswith((*_SIGMF_ENDINGS, ".sigmf-data")):
        groups = _read_sigmf([source])
    else:
        groups = {key: _frames(values) for key, values in read_radioml(source).items()}
    for (modulation, snr_db), frames in groups.items():
        if not len(frames):
            raise ValueError(f"{source} holds no whole frame of {FRAME_SAMPLES} samples for {modulation!r}")
        if not np.isfinite(frames).all() or not np.isfinite(snr_db or 0):
            raise ValueError(f"{source} holds a NaN or an infinity for {modulation!r}")
    return groups


def _frames(samples: np.ndarray) -> np.ndarray:
    """Cut the last axis into whole frames."""
    return samples[..., : samples.shape[-1] // FRAME_SAMPLES * FRAME_SAMPLES].reshape(-1, FRAME_SAMPLES)


def _read_sigmf(paths: list[Path]) -> Groups:
    try:
        import sigmf
    except ImportError:
        raise ValueError("reading SigMF needs the data extra: pip install 'cds-gym[data]'") from None
    parts: dict[tuple[str, float | None], list[np.ndarray]] = {}
    room: dict[tuple[str, float | None], int] = {}
    for path in paths:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # what matters of the library's warnings is an error below
                recording = sigmf.fromfile(path)
            for key, start, count in _labelled_spans(recording):
                frames = min(count // FRAME_SAMPLES, room.setdefault(key, MAX_GROUP_FRAMES))
                if frames > 0:
                    room[key] -= frames
                    samples = recording.read_samples(start, frames * FRAME_SAMPLES)
                    parts.setdefault(key, []).append(_frames(samples))
        except (sigmf.error.SigMFError, ValueError, KeyError, TypeError, AttributeError, OSError) as error:
            raise ValueError(f"cannot use the SigMF recording {path}: {error}") from error
    return {key: np.concatenate(frames) for key, frames in parts.items()}


def _labelled_spans(recording: Any) -> Iterator[tuple[tuple[str, float | None], int, int]]:
    """The group, first sample and length of each annotation that has a label."""
    header = recording.get_global_info()
    if not header["core:datatype"].startswith("c") or header.get("core:num_channels", 1) != 1:
        raise ValueError("it must hold one channel of complex samples")
    labelled = [note for note in recording.get_annotations() if note.get("core:label")]
    if not labelled:
        raise ValueError("no annotation has a core:label to name its modulation")
    offset, reached = header.get("core:offset", 0), 0
    captures = [capture["core:sample_start"] - offset for capture in recording.get_captures()]
    for note in sorted(labelled, key=lambda note: note["core:sample_start"]):
        start = note["core:sample_start"] - offset
        capture_end = min((first for first in captures if first > start), default=recording.sample_count)
        count = note.get("core:sample_count", capture_end - start)
        if start < reached:  # the same samples would have two labels, or reach two splits
            raise ValueError(f"the annotation at sample {start + offset:,} overlaps the one before it")
        reached = start + count
        yield (str(note["core:label"]), _snr_db(note, header)), start, count


def _snr_db(*scopes: Mapping[str, Any]) -> float | None:
    """SigMF's core has no SNR, so any extension's `snr` or `snr_db` serves, rounded to form groups."""
    for scope in scopes:
        for key, value in scope.items():
            if key.rpartition(":")[2].lower() in ("snr", "snr_db"):
                return float(SNR_STEP_DB * np.floor(number(key, value) / SNR_STEP_DB + 0.5))
    return None
