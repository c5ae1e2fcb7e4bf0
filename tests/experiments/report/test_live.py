"""TensorBoard's curves and the progress bar follow a run as it goes."""

from pathlib import Path

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from cds_experiments.experiment import AgentSpec, EnvSpec, Experiment, run_experiment
from cds_experiments.report.live import LiveView
from cds_experiments.runner.training import log as training_log

# Every episode has five steps, and earns 5.
SHORT = EnvSpec("CartPole-v1", {"max_episode_steps": 5}, "short")


def curves(agent):
    events = EventAccumulator(f"out/tensorboard/short/{agent}/seed-0", purge_orphaned_data=False).Reload()
    return {
        tag: [(point.step, point.value) for point in events.Scalars(tag)] for tag in events.Tags()["scalars"]
    }


def test_curves_grow_during_a_run_and_have_each_point_once(workspace, monkeypatch, capsys):
    monkeypatch.setattr(training_log, "NEWS_SECONDS", 0)
    hear, shown = LiveView.hear, {}

    def watch(view, job, news):
        hear(view, job, news)
        if job.agent.name == "ppo" and news.steps in (200, 400):
            shown[news.steps] = curves("ppo")["rollout/ep_rew_mean"][-1][0]

    monkeypatch.setattr(LiveView, "hear", watch)
    agents = [
        AgentSpec("ppo", {"n_envs": 2, "n_steps": 20, "n_epochs": 1}),
        AgentSpec("mine:Leaner"),
        AgentSpec("random"),
    ]
    run_experiment(Experiment([SHORT], agents, 1000, 1, 2), "out", jobs=1)
    assert shown == {200: 200, 400: 400}
    for agent in ("ppo", "mine_Leaner"):
        found = curves(agent)
        assert (
            found["rollout/ep_rew_mean"]
            == found["rollout/ep_len_mean"]
            == [(s, 5) for s in range(10, 1001, 10)]
        )
        assert found["eval/mean_return"][-1] == (1000, 5)
        assert all(len(dict(points)) == len(points) for points in found.values())
    assert len(curves("ppo")["train/value_loss"]) == 25 and "own/weight" in curves("mine_Leaner")
    assert curves("random")["eval/mean_return"] == [(0, 5), (1000, 5)]
    assert "3/3 runs" in (bar := capsys.readouterr().err) and "2,000/2,000 steps" in bar


def test_a_stopped_run_leaves_no_curve(workspace, monkeypatch):
    def interrupt(*_):
        assert list(Path("out").rglob("*tfevents*"))
        raise KeyboardInterrupt

    monkeypatch.setattr(training_log.TrainingLog, "send", interrupt)
    with pytest.raises(KeyboardInterrupt):
        run_experiment(Experiment([SHORT], [AgentSpec("mine:Leaner")], 100, 1, 2), "out", jobs=1)
    assert not list(Path("out").rglob("*tfevents*"))
