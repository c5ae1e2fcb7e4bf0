"""One Stable-Baselines3 training run, tied to the runner's checkpoints and logs."""

import math
from numbers import Real

from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger

from cds_agents.agent import Agent
from cds_agents.rl.recipe import Recipe
from cds_agents.rl.sb3_policy import SB3Policy, build_model, lean_torch
from cds_agents.training import Training

LOG_POINTS = 100
VALIDATED_AT = (0.7, 0.85, 1.0)  # shares of the training after which the policy may be kept as the best
FEWEST_EPISODES = 8  # with fewer, validation picks by luck, and the last policy is the better guess


class Session(BaseCallback):
    """Trains the recipe's model. `agent` must act through `policy` before `run` is called."""

    def __init__(self, recipe: Recipe, training: Training, agent: Agent) -> None:
        super().__init__()
        self.recipe, self.training, self.agent = recipe, training, agent
        self.model = build_model(recipe, training.make_vec(recipe.n_envs), agent.seed)
        self.model.set_logger(Logger(None, []))
        self.policy = SB3Policy(self.model)
        self._next_log = 0.0
        self._episodes_ended = 0
        self._validations = [share * recipe.steps for share in VALIDATED_AT if recipe.validation_steps]
        self._validation_episodes: int | None = None
        self._best = -math.inf, self.policy.get_arrays()

    def run(self) -> None:
        """Train, and leave the best validated policy in place."""
        with lean_torch():
            self.model.learn(self.recipe.steps, callback=self, log_interval=None)  # type: ignore[arg-type]
        self._record_scalars()
        self._validate()
        if self._best[0] > -math.inf:
            self.policy.set_arrays(self._best[1])

    def _on_step(self) -> bool:
        if self._validations:
            self._episodes_ended += int(self.locals["dones"].sum())
        return True

    def _on_rollout_start(self) -> None:
        """The model has just been updated."""
        self.training.checkpoint()
        self._validate()
        if self.model.num_timesteps >= self._next_log:
            self._record_scalars()

    def _record_scalars(self) -> None:
        self._next_log = self.model.num_timesteps + self.recipe.steps / LOG_POINTS
        for tag, value in self.logger.name_to_value.items():
            if isinstance(value, Real) and "tensorboard" not in self.logger.name_to_excluded[tag]:
                self.training.record(tag, float(value))

    def _validate(self) -> None:
        if not self._validations or self.model.num_timesteps < self._validations[0]:
            return
        self._validations.pop(0)
        if self._validation_episodes is None:
            episodes_a_step = self._episodes_ended / self.model.num_timesteps
            self._validation_episodes = int(
                self.recipe.validation_steps * episodes_a_step / len(VALIDATED_AT)
            )
        if self._validation_episodes >= FEWEST_EPISODES:
            mean_return = self.training.validate(self.agent, self._validation_episodes)
            self.training.record("validation_return", mean_return)
            if mean_return >= self._best[0]:
                self._best = mean_return, self.policy.get_arrays()
