"""What one lightpath sees and is paid, in terms that do not depend on the size of the network."""

import gymnasium as gym
import numpy as np

from cds_gym.wdm.env.rules import COMMAND_SIZES, NetworkRules, Readings

_REACH_DB = 2.5  # margins and changes beyond this all call for the same commands
_FEATURES = 14


class LocalView:
    """A lightpath's commands and margins, its SNR's news and its neighbours', and its planned noise."""

    def __init__(self, rules: NetworkRules, interference_price: float) -> None:
        self.rules, noise, total = rules, rules.noise, 10 ** (-rules.planned_snr_db / 10)
        self.space = gym.spaces.Box(-np.inf, np.inf, (_FEATURES,))
        self.action_space = gym.spaces.MultiDiscrete(list(COMMAND_SIZES[: rules.commands]))
        self._faster_db = np.append(rules.required_snr_db[1:], np.inf)
        self._plan = np.zeros((3, rules.count))
        if noise:
            self._plan[:] = noise.amplifiers.sum(axis=1) / total, noise.own / total, 1 / total @ noise.cross
            self._neighbours = noise.cross.sign() / np.maximum(np.diff(noise.cross.indptr), 1)[:, None]
            self._neighbours = self._neighbours.tocsr()
        self._harm = interference_price * rules.noise_price * self._plan[2]

    def see(
        self, now: Readings, level: np.ndarray | None, starts: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """A row for each lightpath of each network, and the SNRs' running level to pass next time."""
        rules = self.rules
        news = np.where(starts[:, None], 0, now.snr_db - (now.snr_db if level is None else level))
        level = now.snr_db - np.clip(news, -0.6, 0.6) / 2
        around = (self._neighbours @ news.T).T if rules.noise else 0 * news
        changes = level - rules.required_snr_db[now.mode], level - self._faster_db[now.mode], news, around
        features = (
            *(now.mode, now.mode == len(rules.modes) - 1, now.focus, now.power_db, now.price, now.decoded),
            *(np.clip(db, -_REACH_DB, _REACH_DB) for db in changes),
            level - rules.planned_snr_db,
            *self._plan,
        )
        return np.stack(np.broadcast_arrays(*features), -1, dtype=np.float32).reshape(-1, _FEATURES), level

    def pay(self, before: Readings, after: Readings) -> np.ndarray:
        """What each lightpath earned in a step, less what its power was planned to cost the others."""
        earned = self.rules.earnings(after.mode, after.mode != before.mode, after.decoded)
        return earned - after.price * after.focus - self._harm * 10 ** (after.power_db / 5)
