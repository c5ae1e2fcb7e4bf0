"""A saved agent's episodes as a Minari data set, for offline reinforcement learning."""

import copy
import json
import shutil
import warnings
from collections.abc import Collection, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from cds_agents.agent import Agent
from cds_experiments.runner.environments import RUN_SEEDS, run_seeds
from cds_experiments.runner.flattening import info_numbers
from cds_experiments.runner.replay import saved_runs
from cds_experiments.runner.rollout import Solo, play_together
from cds_experiments.runner.run import isolated
from cds_gym._support.checks import one_of, whole
from cds_gym._support.progress import track

HELD_EPISODES = 100  # in memory at once


def collect(
    folder: str | Path,
    agent: str,
    episodes: int,
    dataset_id: str,
    environment: str | None = None,
    seed: int | None = None,
    changes: Mapping[str, Any] | None = None,
    allowed: Collection[str] = (),
) -> Path:
    """Write episodes of the run's saved agent into Minari's local store, and return the data set's folder.

    They come from the run's training seeds and split, so that what learns from them meets no test episode.
    """
    try:
        import minari
        from minari.data_collector import EpisodeBuffer
        from minari.dataset.minari_dataset import parse_dataset_id
        from minari.storage import get_dataset_path
    except ImportError as error:
        raise ValueError("collect needs Minari: pip install 'cds-gym[offline]'") from error
    whole("episodes", episodes, 1, RUN_SEEDS)
    parse_dataset_id(dataset_id)
    if (path := get_dataset_path(dataset_id)).exists():
        raise ValueError(f"{path} exists already; choose another id, or run `minari delete {dataset_id}`")
    runs = saved_runs(folder, changes, None, [agent], [environment] if environment else (), None, allowed)
    if len(labels := {run.record.env for run in runs}) > 1:
        raise ValueError(
            f"{agent} ran on several environments; choose one with --env: {', '.join(sorted(labels))}"
        )
    by_seed = {run.record.seed: run for run in runs}
    one_of("seed", seed := min(by_seed) if seed is None else seed, by_seed)
    player, source = by_seed[seed].load()
    with source.make("train") as env, isolated(seed):
        played = _episodes(player, env, run_seeds("train", seed)[:episodes])
        buffers = (EpisodeBuffer(**episode) for episode in track(played, "episodes", episodes))
        try:
            with warnings.catch_warnings(action="ignore"):  # that the author and the code's address are unset
                dataset = minari.create_dataset_from_buffers(
                    dataset_id,
                    [],
                    env if _can_be_remade(env) else None,
                    algorithm_name=agent,
                    observation_space=env.observation_space,
                    action_space=env.action_space,
                    description=f"{agent} from seed {seed} on {source.id} {json.dumps(source.settings)}",
                )
            while batch := list(islice(buffers, HELD_EPISODES)):
                dataset.update_dataset_from_buffer(batch)
        except BaseException:
            shutil.rmtree(path, ignore_errors=True)  # a part would pass for the whole
            raise
    return path


def _can_be_remade(env: gym.Env) -> bool:
    """Minari stores a spec only if it names the class as text, and every wrapper can be made again."""
    spec = env.spec
    return bool(
        spec
        and isinstance(spec.entry_point, str)
        and all(w.kwargs is not None for w in spec.additional_wrappers)
    )


def _episodes(agent: Agent, env: gym.Env, seeds: range) -> Iterator[dict[str, Any]]:
    solo = Solo(recorder := _Recorder(env))
    for seed in seeds:
        player = agent if agent.batched else copy.deepcopy(agent)  # each episode starts from the saved agent
        with solo.serving(player):
            play_together(player, solo, [seed], traced=False)
        yield {"seed": seed} | recorder.episode()


class _Recorder(gym.Wrapper):
    def reset(self, **options: Any) -> Any:  # type: ignore[override]
        observation, info = self.env.reset(**options)
        self._observations, self._infos = [np.array(observation)], [info_numbers(info)]
        self._steps: list[tuple[Any, ...]] = []
        return observation, info

    def step(self, action: Any) -> Any:
        observation, reward, terminated, truncated, info = outcome = self.env.step(action)
        self._observations.append(np.array(observation))
        self._infos.append(info_numbers(info))
        self._steps.append((np.array(action, self.action_space.dtype), float(reward), terminated, truncated))
        return outcome

    def episode(self) -> dict[str, Any]:
        """The fields of Minari's episode. An entry of `info` is NaN where the environment gave none."""
        names = "actions", "rewards", "terminations", "truncations"
        columns = {
            name: np.array(values) for name, values in zip(names, zip(*self._steps, strict=True), strict=True)
        }
        keys = dict.fromkeys(key for info in self._infos for key in info)
        infos = {key: np.array([info.get(key, np.nan) for info in self._infos]) for key in keys}
        return columns | {"observations": np.array(self._observations), "infos": infos}
