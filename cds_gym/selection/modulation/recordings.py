"""Users' own signals, as frames grouped by modulation and SNR."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from cds_gym.selection.modulation.radioml import read_radioml
from cds_gym.selection.modulation.signals import FRAME_SAMPLES

MAX_GROUP_FRAMES = 10_000  # read from SigMF for each modulation and SNR; a split's data sets need 1,500
_SIGMF_ENDINGS = (".sigmf-meta", ".sigmf", ".sigmf.gz", ".sigmf.xz", ".sigmf.zip")

Group = tuple[str, float | None]


def read_recordings(source: str | Path) -> dict[Group, np.ndarray]:
    """Complex [frames, 128] by (modulation, SNR), from a RadioML pickle or a SigMF file or folder.

    A frame that occurs twice, as in an archive and its unpacked copy, is kept once: no two splits share it.
    """
    groups: dict[Group, list[np.ndarray]] = {}
    spellings: dict[str, str] = {}
    modulations: dict[int, str] = {}  # of the frames so far, by their hashes

    def samples_wanted(group: Group) -> int:
        return (MAX_GROUP_FRAMES - len(groups.get(group, ()))) * FRAME_SAMPLES

    for (name, snr_db), samples in _signals(Path(source), samples_wanted):
        modulation = spellings.setdefault(name.casefold(), name)
        if not np.isfinite(samples).all() or not np.isfinite(snr_db or 0):
            raise ValueError(f"{source} holds a NaN or an infinity for {modulation!r}")
        whole_frames = samples[..., : samples.shape[-1] // FRAME_SAMPLES * FRAME_SAMPLES]
        for frame in whole_frames.reshape(-1, FRAME_SAMPLES):
            if (key := hash(frame.tobytes())) not in modulations:
                modulations[key] = modulation
                groups.setdefault((modulation, snr_db), []).append(frame)
            elif modulations[key] != modulation and (frame != frame[0]).any():  # silence has any label
                raise ValueError(f"{source} labels the same samples {modulations[key]!r} and {modulation!r}")
    if not groups:
        raise ValueError(f"{source} holds no whole frame of {FRAME_SAMPLES} samples")
    return {group: np.array(frames) for group, frames in groups.items()}


def _signals(source: Path, samples_wanted: Callable[[Group], int]) -> Iterator[tuple[Group, np.ndarray]]:
    if source.is_dir():
        paths = sorted(path for path in source.rglob("[!.]*") if path.name.endswith(_SIGMF_ENDINGS))
        if not paths:
            raise ValueError(f"{source} holds no SigMF recording ({', '.join(_SIGMF_ENDINGS)})")
    elif source.suffix == ".sigmf-data":
        paths = [source.with_suffix(".sigmf-meta")]
    elif source.name.endswith(_SIGMF_ENDINGS):
        paths = [source]
    else:
        yield from read_radioml(source).items()
        return
    try:
        from cds_gym.selection.modulation.sigmf_files import read_sigmf
    except ImportError:
        raise ValueError("reading SigMF needs the data extra: pip install 'cds-gym[data]'") from None
    for path in paths:
        yield from read_sigmf(path, samples_wanted)
