"""An episode of CognitiveRadio-v0 so far, as a figure or a line of text."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cds_gym._support.drawing import new_figure
from cds_gym.radio.rules import CODES, MODULATIONS, POWERS_DBM, Meter, RadioRules, describe
from cds_gym.radio.scenario import INTERFERENCE_DB, SNR_DB

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Episode(NamedTuple):
    """What there is to show. `observations` and `rewards` cover the cycles sent, the others all cycles."""

    mission: str
    path: np.ndarray
    observations: np.ndarray
    rewards: list[float]
    best_rewards: np.ndarray

    @property
    def knobs(self) -> np.ndarray:
        """The four levels of each cycle sent."""
        tops = np.array(RadioRules().levels) - 1
        return np.rint(self.observations[:, Meter.POWER : Meter.LENGTH + 1] * tops).astype(int)


def line(episode: Episode) -> str:
    """The last cycle in words."""
    sent = len(episode.rewards)
    start = f"cycle {sent}/{len(episode.best_rewards)}, mission {episode.mission}"
    if not sent:
        return start
    snr_db, interference_db = episode.path[sent - 1, [SNR_DB, INTERFERENCE_DB]]
    channel = f"SNR {snr_db:.1f} dB, interference {interference_db:.1f} dB"
    reward = f"reward {episode.rewards[-1]:.3f} of {episode.best_rewards[sent - 1]:.3f}"
    return f"{start}: {describe(episode.knobs[-1])}; {channel}; {reward}"


def figure(episode: Episode) -> "Figure":
    """The channel, the knobs and the reward against the cycle."""
    sent, knobs = len(episode.rewards), episode.knobs
    edges = np.arange(sent + 1)
    picture = new_figure(8.0, 5.6)
    picture.subplots_adjust(left=0.11, right=0.8, top=0.93, bottom=0.09)
    channel, power, scheme, reward = picture.subplots(4, sharex=True)
    picture.suptitle(line(episode).partition(";")[0], fontsize=11)

    channel.stairs(
        episode.path[:sent, INTERFERENCE_DB], edges, fill=True, color="#F2C4A4", label="interference"
    )
    channel.stairs(episode.path[:sent, SNR_DB], edges, baseline=None, color="#0072B2", label="SNR at 0 dBm")
    channel.set(ylabel="dB", xlim=(0, len(episode.best_rewards)))
    power.stairs(POWERS_DBM[knobs[:, 0]], edges, baseline=None, color="#0072B2")
    power.set(ylabel="power, dBm", ylim=(POWERS_DBM[0] - 4, POWERS_DBM[-1] + 4))
    for level, colour in enumerate(("#0072B2", "#009E73", "#E69F00", "#CC79A7")):
        cycles = np.flatnonzero(knobs[:, 2] == level)
        scheme.plot(cycles + 0.5, knobs[cycles, 1], "s", markersize=3, color=colour, label=CODES[level].name)
    scheme.set(yticks=range(len(MODULATIONS)), yticklabels=MODULATIONS, ylim=(-0.5, len(MODULATIONS) - 0.5))
    reward.stairs(episode.best_rewards[:sent], edges, fill=True, color="#DDE1E6", label="oracle")
    reward.stairs(episode.rewards, edges, baseline=None, color="#0072B2", label="reward")
    reward.set(xlabel="cycle", ylabel="reward", ylim=(0, 1.05))
    for axes in (channel, scheme, reward):
        axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, fontsize=9)
    return picture
