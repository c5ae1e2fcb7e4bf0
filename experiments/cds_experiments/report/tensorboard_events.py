"""TensorBoard's event files, written as the runs go."""

import math
import shutil
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.event_file_writer import EventFileWriter

from cds_experiments.runner.records import Record


class RunEvents:
    """The events of one attempt at a run, in place of any earlier attempt's."""

    def __init__(self, folder: Path) -> None:
        shutil.rmtree(folder, ignore_errors=True)
        self._folder, self._writer = folder, EventFileWriter(str(folder), max_queue_size=1000)
        self._written: Counter[str] = Counter()
        # A TensorBoard that has stayed open drops what it read of the earlier attempt.
        self._writer.add_event(Event(wall_time=time.time(), session_log=SessionLog(status=SessionLog.START)))

    def add(self, scalars: Mapping[str, Iterable[Sequence[float]]]) -> None:
        """Write further steps and values of each tag."""
        values: dict[int, list[Summary.Value]] = defaultdict(list)
        for tag, rows in scalars.items():
            for step, value in rows:
                self._written[tag] += 1
                if math.isfinite(value):
                    values[int(step)].append(Summary.Value(tag=tag, simple_value=value))
        for step in sorted(values):
            self._writer.add_event(
                Event(wall_time=time.time(), step=step, summary=Summary(value=values[step]))
            )
        self._writer.flush()

    def finish(self, record: Record) -> None:
        """Write what has not been told yet, and `test/` against the steps of the first test episode."""
        self.add({tag: rows[self._written[tag] :].tolist() for tag, rows in record.logged.items()})
        self.add({f"test/{tag}": enumerate(series.tolist()) for tag, series in record.example.items()})
        self._writer.close()

    def discard(self) -> None:
        """Leave no half of a curve."""
        self._writer.close()
        shutil.rmtree(self._folder, ignore_errors=True)
