"""Killed commands and killed Dask workers give the scores of an unbroken experiment."""

import json
import os
import random
import signal
import subprocess
import sys
import sysconfig
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader

from cds_experiments.experiment import run_experiment
from cds_experiments.files import read_experiment

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
SCRIPTS = Path(sysconfig.get_path("scripts"))
RUNS = 16
EXPERIMENT = f"""
steps = 200
seeds = {RUNS}
test_episodes = 3
environments = [{{id = "CartPole-v1", settings = {{max_episode_steps = 60}}}}]
agents = ["mine:Leaner"]
"""


@pytest.fixture
def unbroken(workspace):
    Path("experiment.toml").write_text(EXPERIMENT)
    results = run_experiment(read_experiment("experiment.toml"), "unbroken", jobs=1)
    assert results.runs["mean_return"].nunique() > 3
    return results


def assert_same_scores(unbroken):
    for name in ("episodes.csv", "curves.csv"):
        assert Path("out", name).read_bytes() == (unbroken.folder / name).read_bytes()
    for kind, pattern in (("agents", "seed-*.npz"), ("tensorboard", "*tfevents*")):
        assert len(list(Path("out", kind).rglob(pattern))) == RUNS
    assert curves("out") == curves(unbroken.folder)


def curves(folder):
    """Every point of every event file, but for speeds."""
    return sorted(
        (path.parent.name, value.tag, event.step, value.simple_value)
        for path in Path(folder).rglob("*tfevents*")
        for event in LegacyEventFileLoader(str(path)).Load()
        for value in event.summary.value
        if value.tag != "time/fps"
    )


def finished():
    return len(list(Path("out").glob("runs/*/*/seed-*.npz")))


def wait_for(condition):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@contextmanager
def started(program, *arguments, dawdle=1, **options):
    environment = os.environ | {"DAWDLE": str(dawdle)}
    process = subprocess.Popen([SCRIPTS / program, *arguments], env=environment, text=True, **options)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def heed_ctrl_c():
    """A shell's background jobs ignore SIGINT, and their children would inherit that."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_three_sigkills_and_a_ctrl_c_lose_nothing(unbroken):
    moments = random.Random(0)
    for jobs, stop in (
        ("1", signal.SIGKILL),
        ("2", signal.SIGKILL),
        ("1", signal.SIGKILL),
        ("1", signal.SIGINT),
    ):
        before = finished()
        command = "cds-gym", "run", "experiment.toml", "--out", "out", "--jobs", jobs
        with started(*command, stderr=subprocess.PIPE, preexec_fn=heed_ctrl_c) as process:
            wait_for(lambda before=before: finished() > before or process.poll() is not None)
            time.sleep(moments.uniform(0, 0.2))
            workers = psutil.Process(process.pid).children()
            process.send_signal(stop)
            errors = process.communicate()[1]
            wait_for(lambda workers=workers: all(map(gone, workers)))
        assert before < finished() < RUNS, errors
    assert "go on with --out out" in errors and "Traceback" not in errors
    run_experiment(unbroken.experiment, "out", jobs=1)
    assert_same_scores(unbroken)


def test_a_dask_worker_killed_in_mid_run_loses_nothing(unbroken, tmp_path):
    pytest.importorskip("distributed")
    local = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
    contact = tmp_path / "scheduler.json"
    with started("dask", "scheduler", *local, "--port", "0", "--scheduler-file", contact, cwd=tmp_path):
        wait_for(lambda: contact.exists() and contact.read_text().endswith("}"))
        address = json.loads(contact.read_text())["address"]
        # The workers run in another folder: they see neither the user's module nor the results.
        worker = (
            "dask",
            "worker",
            address,
            *local,
            "--no-nanny",
            "--nthreads",
            "2",
            "--local-directory",
            tmp_path,
        )
        with ThreadPoolExecutor(1) as pool, started(*worker, dawdle=10_000, cwd=tmp_path) as doomed:
            results = pool.submit(run_experiment, unbroken.experiment, "out", scheduler=address)
            wait_for(lambda: (tmp_path / f"busy-{doomed.pid}").exists() or results.done())
            wait_for(lambda: curves("out") or results.done())  # while no run has ended
            doomed.kill()
            with started(*worker, dawdle=0, cwd=tmp_path):
                assert len(results.result(timeout=180).runs) == RUNS
    assert_same_scores(unbroken)
