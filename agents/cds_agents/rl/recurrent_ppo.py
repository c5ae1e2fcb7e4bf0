"""PPO with an LSTM, by sb3-contrib: the baseline for problems that need memory."""

from dataclasses import dataclass

from cds_agents.rl.ppo import PPOAgent, PPOSettings
from cds_agents.rl.recipe import Recipe
from cds_gym._support.checks import whole


class RecurrentPPOAgent(PPOAgent):
    """PPO whose policy and value networks each start with an LSTM."""

    @dataclass(frozen=True)
    class Settings(PPOSettings):
        lstm_hidden_size: int = 32

        def __post_init__(self) -> None:
            super().__post_init__()
            whole("lstm_hidden_size", self.lstm_hidden_size, 1, 4096)

    def recipe(self, steps: int) -> Recipe:
        from sb3_contrib import RecurrentPPO

        from cds_agents.rl.lstm_policy import WholeSequencePolicy

        network = {"lstm_hidden_size": self.settings.lstm_hidden_size}
        return self.settings.rollouts(RecurrentPPO, steps, network, policy=WholeSequencePolicy)
