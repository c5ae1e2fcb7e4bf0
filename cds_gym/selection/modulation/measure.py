"""Running the portfolio on data sets."""

import gc
import time
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from cds_gym.selection.modulation.data_sets import DataSet, Signals
from cds_gym.selection.modulation.features import FEATURE_SETS, describe
from cds_gym.selection.modulation.portfolio import PORTFOLIO, Classifier
from cds_gym.selection.modulation.table import Table

Measurement = Mapping[str, np.ndarray]


@contextmanager
def _one_thread() -> Iterator[None]:
    """Keep all work on this thread, whose CPU time is what is measured, and keep the collector out of it."""
    collecting, threads = gc.isenabled(), torch.get_num_threads()
    gc.disable()
    torch.set_num_threads(1)
    try:
        with threadpool_limits(1), warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # the cap on iterations is part of a setting
            yield
    finally:
        torch.set_num_threads(threads)
        if collecting:
            gc.enable()


def measure(data_set: DataSet, signals: Signals, portfolio: Sequence[Classifier] = PORTFOLIO) -> Measurement:
    """Each classifier's test accuracy and CPU time, its features' time included, and the set's features."""
    frames, labels = data_set.frames(signals)
    train, test = slice(data_set.train_frames), slice(data_set.train_frames, None)
    inputs, columns, spent = {"frames": (frames, 0.0)}, [], 0.0
    accuracy, seconds = [], []
    with _one_thread():
        for name, extract in FEATURE_SETS.items():
            start = time.thread_time()
            values = extract(frames)
            columns.append((values - values[train].mean(axis=0)) / (values[train].std(axis=0) + 1e-6))
            spent += time.thread_time() - start
            inputs[name] = np.hstack(columns), spent
        for classifier in portfolio:
            values, preparation = inputs[classifier.inputs]
            start = time.thread_time()
            predicted = classifier.build().fit(values[train], labels[train]).predict(values[test])
            seconds.append(preparation + time.thread_time() - start)
            accuracy.append(np.mean(predicted == labels[test]))
    description = np.array(describe(frames[train], labels[train]))
    return {"accuracy": np.array(accuracy), "seconds": np.array(seconds), "description": description}


def tabulate(
    data_sets: Sequence[DataSet], first: Sequence[Measurement], second: Sequence[Measurement]
) -> Table:
    """One table from two passes. Other work on a machine only adds time, so the shorter time counts."""
    timings = np.array([[row["seconds"] for row in rows] for rows in (first, second)])
    seconds = np.maximum(timings.min(axis=0), 1e-4)  # a coarse clock can read zero
    flatness, separation = np.array([row["description"] for row in first]).T
    return Table(
        algorithm=np.array([classifier.algorithm for classifier in PORTFOLIO]),
        setting=np.array([classifier.setting for classifier in PORTFOLIO]),
        time_error=np.minimum(np.mean(np.ptp(timings, axis=0) / seconds, axis=0), 1),
        split=np.array([data_set.split for data_set in data_sets]),
        name=np.array([data_set.name for data_set in data_sets]),
        snr_db=np.array([data_set.snr_db for data_set in data_sets], float),
        modulations=np.array([" ".join(data_set.modulations) for data_set in data_sets]),
        classes=np.array([len(data_set.modulations) for data_set in data_sets]),
        train_frames=np.array([data_set.train_frames for data_set in data_sets]),
        test_frames=np.array([data_set.test_frames for data_set in data_sets]),
        flatness=flatness,
        separation=separation,
        accuracy=np.array([row["accuracy"] for row in first]),
        seconds=seconds,
    )
