import gymnasium as gym
import numpy as np
import pytest


def test_ansi_gives_the_cycle_in_words():
    env = gym.make("FiberOFDM-v0", scenario="paper", render_mode="ansi")
    env.reset(seed=0)
    info = env.step(17)[4]
    assert (
        env.render()
        == f"cycle   1  rate 208 Gb/s  focus 1  error {info['ber']:.2e} (threshold 4.70e-03)  decoded"
    )


@pytest.mark.parametrize(
    ("env_id", "settings"),
    [
        ("FiberOFDM-v0", {}),
        ("NGNLE-v0", {"preset": "sensor"}),
        ("NGNLE-v0", {"preset": "sensor", "channel": {"observation": "vector"}}),
    ],
)
def test_samples_are_scattered_beside_the_curves(env_id, settings):
    env = gym.make(env_id, fidelity="symbol", frames=32, render_mode="rgb_array", **settings)
    env.reset(seed=0)
    panel = env.render()[110:370, 680:940]
    assert (panel == np.array([31, 119, 180])).all(axis=-1).sum() > 500


def test_record_video_writes_a_film(tmp_path):
    env = gym.wrappers.RecordVideo(
        gym.make("FiberOFDM-v0", cycles=2, render_mode="rgb_array"), str(tmp_path / "films")
    )
    env.reset(seed=0)
    while not env.step(12)[3]:
        pass
    env.close()
    (film,) = (tmp_path / "films").glob("*.mp4")
    assert film.stat().st_size > 5000
