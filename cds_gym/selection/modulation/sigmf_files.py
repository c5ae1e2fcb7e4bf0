"""The labelled signals in SigMF recordings and archives (sigmf.org).

The sigmf library turns bytes into samples. Finding those bytes is done here, since its reader takes only one
recording from an archive and skips only the first capture's header.
"""

import hashlib
import io
import json
import lzma
import re
import tarfile
import zipfile
import zlib
from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePath
from typing import Any, NamedTuple

import numpy as np
from sigmf import SigMFFile
from sigmf.error import SigMFError

from cds_gym._support.checks import number

SNR_STEP_DB = 2
Group = tuple[str, float | None]  # a modulation, and its SNR in dB if that is known
_WHOLE_BAND = (-0.5, 0.5)
_START = "core:sample_start"
_MALFORMED = (SigMFError, ValueError, LookupError, TypeError, AttributeError, OSError, EOFError)
_DAMAGED = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError)


class SampleSpan(NamedTuple):
    """One annotation's samples. Its band is in cycles a sample, about the capture's centre frequency."""

    start: int
    stop: int
    band: tuple[float, float]
    group: Group


def read_sigmf(path: Path, wanted: Callable[[Group], int]) -> Iterator[tuple[Group, np.ndarray]]:
    """Each labelled annotation's first `wanted(group)` samples, with its band filtered out and centred."""
    place = str(path)
    try:
        with _recordings(path) as (names, open_file):
            for name in names:
                place = str(path) if name == path else f"{name} in {path}"
                yield from _signals(name, open_file, wanted)
    except (*_MALFORMED, *_DAMAGED) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else " ".join(str(error).split())
        raise ValueError(f"cannot use the SigMF recording {place}: {cause}") from error


@contextmanager
def _recordings(path: Path) -> Iterator[tuple[list[PurePath], Callable[[PurePath], Any]]]:
    """The metadata files that `path` is or holds, and what opens those and the files beside them."""
    if path.suffix == ".sigmf-meta":
        yield [path], partial(open, mode="rb")
        return
    with zipfile.ZipFile(path) if path.suffix == ".zip" else tarfile.open(path) as archive:
        listed, open_member = (
            (archive.namelist(), archive.open)
            if isinstance(archive, zipfile.ZipFile)
            else (archive.getnames(), archive.extractfile)
        )
        members = {PurePath(name): name for name in listed}
        if not (names := sorted(name for name in members if name.match("[!.]*.sigmf-meta"))):
            raise ValueError("the archive holds no .sigmf-meta file")
        yield names, lambda name: open_member(members.get(name, str(name)))


def _signals(
    name: PurePath, open_file: Callable[[PurePath], Any], wanted: Callable[[Group], int]
) -> Iterator[tuple[Group, np.ndarray]]:
    with open_file(name) as file:
        meta = json.load(file)
    with open_file(name.parent / meta["global"].get("core:dataset", f"{name.stem}.sigmf-data")) as file:
        dataset = _Dataset(meta, file)
        for span in dataset.spans(meta.get("annotations", [])):
            if (stop := min(span.stop, span.start + wanted(span.group))) > span.start:
                yield span.group, _filtered(dataset.read(span.start, stop), span.band)


class _Dataset:
    """A recording's samples, counted as its metadata counts them: from `core:offset`, and without headers."""

    def __init__(self, meta: dict[str, Any], file: io.BufferedIOBase) -> None:
        self.header, self.file = meta["global"], file
        self.decoder = SigMFFile(global_info={"core:datatype": self.header["core:datatype"]})
        if not self.header["core:datatype"].startswith("c") or self.header.get("core:num_channels", 1) != 1:
            raise ValueError("it must hold one channel of complex samples")
        checksum = self.header.get("core:sha512")
        if checksum and checksum.lower() != hashlib.file_digest(file, "sha512").hexdigest():
            raise ValueError("its samples do not match core:sha512")
        self.first, self.sample_bytes = self.header.get("core:offset", 0), self.decoder.get_sample_size()
        self.captures = sorted(meta.get("captures") or [{_START: self.first}], key=lambda c: c[_START])
        self.skipped = np.cumsum([capture.get("core:header_bytes", 0) for capture in self.captures]).tolist()
        size = file.seek(0, io.SEEK_END) - self.skipped[-1] - self.header.get("core:trailing_bytes", 0)
        self.ends = [*(c[_START] for c in self.captures[1:]), self.first + size // self.sample_bytes]

    def read(self, start: int, stop: int) -> np.ndarray:
        parts = []
        while start < stop:
            capture = bisect_right(self.ends, start)
            end = min(stop, self.ends[capture])
            self.file.seek(self.skipped[capture] + (start - self.first) * self.sample_bytes)
            parts.append(self.file.read((end - start) * self.sample_bytes))
            start = end
        self.decoder.set_data_file(data_buffer=io.BytesIO(b"".join(parts)), skip_checksum=True)
        return self.decoder.read_samples()

    def spans(self, annotations: list[dict[str, Any]]) -> Iterator[SampleSpan]:
        labelled = sorted((note for note in annotations if note.get("core:label")), key=lambda n: n[_START])
        if not labelled:
            raise ValueError("no annotation has a core:label to name its modulation")
        on_air: list[SampleSpan] = []
        for note in labelled:
            start, place = note[_START], f"the annotation at sample {note[_START]:,}"
            if not self.first <= start <= start + note.get("core:sample_count", 1) <= self.ends[-1]:
                raise ValueError(f"{place} lies outside samples {self.first:,} to {self.ends[-1]:,} (EOF)")
            index = bisect_right(self.ends[:-1], start)
            stop = start + note.get("core:sample_count", self.ends[index] - start)
            group = str(note["core:label"]).strip(), _snr_db(note, self.captures[index], self.header)
            span = SampleSpan(start, stop, self._band(note, self.captures[index], place), group)
            on_air = [other for other in on_air if other.stop > start]
            # The same samples would have two labels, or reach two splits.
            if any(other.band[0] < span.band[1] and span.band[0] < other.band[1] for other in on_air):
                raise ValueError(f"{place} overlaps an earlier one, in time and in frequency")
            on_air.append(span)
            yield span

    def _band(self, note: Mapping[str, Any], capture: Mapping[str, Any], place: str) -> tuple[float, float]:
        edges = [f"core:freq_{side}_edge" for side in ("lower", "upper")]
        if not note.keys() & set(edges):
            return _WHOLE_BAND
        hertz, rate_hz = np.array([note[edge] for edge in edges], float), self.header["core:sample_rate"]
        # Edges are radio frequencies where the capture has one, but some tools always give offsets.
        for low, high in ((hertz - capture.get("core:frequency", 0)) / rate_hz, hertz / rate_hz):
            if low < high and abs(low + high) <= 1:
                return low, high
        raise ValueError(f"the frequency edges of {place} mark no band within the recorded one")


def _filtered(samples: np.ndarray, band: tuple[float, float]) -> np.ndarray:
    low, high = band
    if low <= _WHOLE_BAND[0] and high >= _WHOLE_BAND[1]:
        return samples
    spectrum = np.fft.fft(samples * np.exp(-1j * np.pi * (low + high) * np.arange(len(samples))))
    return np.fft.ifft(spectrum * (abs(np.fft.fftfreq(len(samples))) <= (high - low) / 2)).astype("F")


def _snr_db(*scopes: Mapping[str, Any]) -> float | None:
    """SigMF's core has no SNR, so any extension's field for one serves, rounded to form groups."""
    for scope in scopes:
        names = {key: re.sub(r"[\W_]", "", key.rpartition(":")[2].lower()) for key in scope}
        names = {key: re.sub("signal(to)?noise(ratio)?", "snr", name) for key, name in names.items()}
        plain = [key for key, name in names.items() if re.fullmatch("snr(in)?(db)?", name)]
        keys = plain or [key for key in scope if "snr" in names[key] and not isinstance(scope[key], str)]
        if len(keys) > 1 and not plain:
            raise ValueError(f"{keys[0]} and {keys[1]} could each be the SNR: name one snr_db")
        for key in keys:
            value = scope[key]
            if isinstance(value, str) and (text := re.fullmatch(r"(?i)\s*([+-]?[\d.]+)\s*(db)?\s*", value)):
                value = float(text[1])
            linear = re.search("lin(ear)?$|^linear", names[key])
            snr_db = 10 * np.log10(number(key, value, 1e-30)) if linear else number(key, value)
            return float(SNR_STEP_DB * np.floor(snr_db / SNR_STEP_DB + 0.5))
    return None
