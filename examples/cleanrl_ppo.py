"""A single-file PPO in the style of CleanRL, as an agent. From this folder:

cds-gym compare FiberOFDM-v0 --agents cleanrl_ppo:CleanPPO,ppo,random --steps 100000
"""

from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from torch import nn

from cds_agents import Agent
from cds_agents.training import Training


def network(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(
        nn.Linear(inputs, 64), nn.Tanh(), nn.Linear(64, 64), nn.Tanh(), nn.Linear(64, outputs)
    )


class CleanPPO(Agent):
    """The script's arguments are `Settings`, and its loop is `learn`."""

    @dataclass(frozen=True)
    class Settings:
        num_envs: int = 16
        num_steps: int = 32
        learning_rate: float = 3e-3
        gamma: float = 0.8
        gae_lambda: float = 0.5
        update_epochs: int = 8
        clip_coef: float = 0.2
        ent_coef: float = 0.01

    batched = True
    observation_spaces, action_spaces = (gym.spaces.Box,), (gym.spaces.Discrete,)

    def __init__(self, problem: Any, seed: int = 0, **settings: Any) -> None:
        super().__init__(problem, seed, **settings)
        (size,), actions = self.problem.observation_space.shape, self.problem.action_space.n
        self.nets = nn.ModuleDict({"actor": network(size, actions), "critic": network(size, 1)})

    def act(self, observations: np.ndarray, state: Any, starts: np.ndarray) -> tuple[np.ndarray, Any]:
        return self.nets.actor(torch.Tensor(observations)).argmax(-1).numpy(), state

    def learn(self, training: Training, steps: int) -> None:
        args, actor, critic = self.settings, self.nets.actor, self.nets.critic
        envs = training.make_vector_env(args.num_envs)  # in place of gym.vector.SyncVectorEnv
        optimizer = torch.optim.Adam(self.nets.parameters(), args.learning_rate)
        next_obs, next_done = torch.Tensor(envs.reset()[0]), np.zeros(args.num_envs, bool)
        for _ in range(steps // (args.num_envs * args.num_steps)):
            rollout = []
            for _ in range(args.num_steps):
                obs, real = next_obs, ~next_done  # the step after an episode's end only resets
                action = torch.distributions.Categorical(logits=actor(obs)).sample()
                observation, reward, terminated, truncated, _ = envs.step(action.numpy())
                next_obs, next_done = torch.Tensor(observation), terminated | truncated
                rollout.append(
                    (obs, action, next_obs, torch.Tensor(reward), *map(torch.tensor, (~terminated, real)))
                )
            obs, actions, later, rewards, going, real = map(torch.stack, zip(*rollout, strict=True))
            with torch.no_grad():
                values = critic(obs)[..., 0]
                advantages = (rewards + args.gamma * going * critic(later)[..., 0] - values) * real
                for t in reversed(range(args.num_steps - 1)):
                    advantages[t] += args.gamma * args.gae_lambda * real[t] * advantages[t + 1]
                obs, actions, returns, advantages = (
                    x[real] for x in (obs, actions, advantages + values, advantages)
                )
                advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
                old_logprob = torch.distributions.Categorical(logits=actor(obs)).log_prob(actions)
            for _ in range(args.update_epochs):
                policy = torch.distributions.Categorical(logits=actor(obs))
                ratio = (policy.log_prob(actions) - old_logprob).exp()
                clipped = ratio.clamp(1 - args.clip_coef, 1 + args.clip_coef)
                gain = torch.min(advantages * ratio, advantages * clipped) + args.ent_coef * policy.entropy()
                value_loss = (critic(obs)[:, 0] - returns).square().mean()
                optimizer.zero_grad()
                (value_loss / 2 - gain.mean()).backward()
                optimizer.step()
            training.record("train/value_loss", value_loss.item())  # in place of writer.add_scalar
            training.checkpoint()

    def get_arrays(self) -> dict[str, np.ndarray]:
        return {name: weights.numpy() for name, weights in self.nets.state_dict().items()}

    def set_arrays(self, arrays: dict[str, np.ndarray]) -> None:
        self.nets.load_state_dict({name: torch.tensor(weights) for name, weights in arrays.items()})
