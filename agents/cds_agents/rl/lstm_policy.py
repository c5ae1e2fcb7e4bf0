"""sb3-contrib's LSTM policy, with the same results in fewer calls."""

import torch
from sb3_contrib.common.recurrent.policies import RecurrentActorCriticPolicy

States = tuple[torch.Tensor, torch.Tensor]


class WholeSequencePolicy(RecurrentActorCriticPolicy):
    """Runs the LSTM over whole sequences.

    The library steps through time in Python as soon as any sequence begins an episode. But its buffer cuts
    sequences where episodes begin, so clearing the first state is enough.
    """

    @staticmethod
    def _process_sequence(
        features: torch.Tensor, lstm_states: States, episode_starts: torch.Tensor, lstm: torch.nn.LSTM
    ) -> tuple[torch.Tensor, torch.Tensor]:
        starts = episode_starts.reshape(lstm_states[0].shape[1], -1).clone()
        carried = (1.0 - starts[:, 0]).view(1, -1, 1)
        starts[:, 0] = 0
        cleared = carried * lstm_states[0], carried * lstm_states[1]
        return RecurrentActorCriticPolicy._process_sequence(features, cleared, starts.flatten(), lstm)
