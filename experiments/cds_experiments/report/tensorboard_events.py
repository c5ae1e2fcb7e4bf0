"""A run's TensorBoard events, written without torch."""

import math
import time
from collections import defaultdict
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from cds_experiments.runner.records import Record
from cds_gym._support.storage import atomic

_NOT_SCORES = ("steps", "episodes", "oracle_return")


def write_events(record: Record, folder: Path) -> None:
    """Write `eval/` and the agent's `own/` against training steps, and `test/` against an episode's steps."""
    values: dict[int, list[Summary.Value]] = defaultdict(list)

    def add(tag: str, step: float, value: float) -> None:
        if math.isfinite(value):
            values[int(step)].append(Summary.Value(tag=tag, simple_value=value))

    points = list(record.curve)
    if points[-1]["steps"] < record.identity["steps"]:  # an agent that stops early shows as a level line
        points.append(points[-1] | {"steps": record.identity["steps"]})
    for point in points:
        for name in point.keys() - _NOT_SCORES:
            add(f"{'own' if name in record.counters else 'eval'}/{name}", point["steps"], point[name])
    for tag, series in record.example.items():
        for step, value in enumerate(series.tolist()):
            add(f"test/{tag}", step, value)
    for tag, rows in record.logged.items():
        for step, value in rows.tolist():
            add(f"own/{tag}", step, value)

    now = time.time()
    with atomic(folder / "events.out.tfevents.0.cds-gym") as draft, draft.open("wb") as file:
        writer = RecordWriter(file)
        writer.write(Event(wall_time=now, file_version="brain.Event:2").SerializeToString())
        for step in sorted(values):
            event = Event(wall_time=now, step=step, summary=Summary(value=values[step]))
            writer.write(event.SerializeToString())
