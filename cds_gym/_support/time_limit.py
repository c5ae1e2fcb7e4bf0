"""Telling Gymnasium's wrappers the length of episodes that an environment truncates itself."""

import copy

from gymnasium.envs.registration import EnvSpec


class OwnTimeLimit:
    """Puts `episode_steps` in the spec. A registered limit would ignore settings and add a slow wrapper."""

    episode_steps: int
    _spec: EnvSpec | None = None

    @property
    def spec(self) -> EnvSpec | None:
        return self._spec

    @spec.setter
    def spec(self, spec: EnvSpec | None) -> None:
        self._spec = copy.copy(spec)
        if self._spec:
            self._spec.max_episode_steps = self.episode_steps
