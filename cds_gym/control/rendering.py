"""Drawing an episode of the rate-and-focus problem, as a picture or a line of text."""

from typing import Any

import numpy as np

from cds_gym._support.drawing import Window, new_figure, to_image
from cds_gym.control.rules import ControlRules


class Display:
    """An episode's infos so far, and the ways to show them."""

    def __init__(self, rules: ControlRules) -> None:
        self.rules = rules
        self.history: list[dict[str, Any]] = []
        self.window = Window()

    def render(self, mode: str, samples: np.ndarray | None) -> np.ndarray | str | None:
        """Show the episode in one of the render modes. `samples` are received values, frames first."""
        if mode == "ansi":
            return self._text()
        image = self._image(samples)
        if mode == "rgb_array":
            return image
        self.window.show(image)
        return None

    def _text(self) -> str:
        now, rules = self.history[-1], self.rules
        power = f"  power {now['power_db']:+.0f} dB" if rules.power_control else ""
        return (
            f"cycle {len(self.history) - 1:3d}  rate {now['rate']:g} {rules.rate_unit}  "
            f"focus {now['focus']}{power}  "
            f"error {now['ber']:.2e} (threshold {rules.threshold(now['focus']):.2e})  "
            f"{'decoded' if now['decoded'] else 'OUTAGE'}{'  rerouted' if now['rerouted'] else ''}"
        )

    def _image(self, samples: np.ndarray | None) -> np.ndarray:
        rules = self.rules
        past = {key: np.array([info[key] for info in self.history]) for key in self.history[0]}
        cycles, failed = np.arange(len(self.history)), past["outage"]
        figure = new_figure(9.6, 4.8)
        right = 0.98 if samples is None else 0.62
        layout = {"left": 0.08, "right": right, "top": 0.92, "bottom": 0.1, "height_ratios": (3, 3, 1.5)}
        rate, error, focus = figure.subplots(3, sharex=True, gridspec_kw=layout)
        figure.suptitle(self._text(), fontsize=9, family="monospace")

        rate.step(cycles, past["rate"], where="mid")
        rate.plot(cycles[failed], past["rate"][failed], "x", color="C3", label="outage")
        rate.set(ylabel=f"rate ({rules.rate_unit})", ylim=(0.9 * rules.rates[0], 1.03 * rules.rates[-1]))
        error.semilogy(cycles, past["ber"], ".-")
        error.step(cycles, rules.threshold(past["focus"]), "--", where="mid", color="C3", label="threshold")
        error.set(ylabel="error rate", ylim=(min(rules.thresholds) / 100, 0.5))
        focus.step(cycles, past["focus"], where="mid")
        focus.set(ylabel="focus", xlabel="cycle", xlim=(0, rules.cycles), ylim=(-0.5, rules.max_focus + 0.5))
        focus.set_yticks(range(0, rules.max_focus + 1, 1 + rules.max_focus // 4))
        for axes in (rate, error):
            axes.legend(loc="best", fontsize=8)
            for cycle in cycles[past["rerouted"]]:
                axes.axvline(cycle, color="0.6", linewidth=0.8)

        if samples is not None:
            across, up, labels = _plane(samples)
            axes = figure.add_axes((0.69, 0.2, 0.3, 0.6))
            axes.plot(across.ravel(), up.ravel(), ".", markersize=1.5)
            axes.set(xlabel=labels[0], ylabel=labels[1])
        return to_image(figure)


def _plane(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray, tuple[str, str]]:
    """Two coordinates to scatter the samples by."""
    if np.iscomplexobj(samples):
        return samples.real, samples.imag, ("in-phase", "quadrature")
    if samples.ndim == 3 and samples.shape[1] > 1:
        return samples[:, 0], samples[:, 1], ("first reading", "second reading")
    return samples[..., :-1], samples[..., 1:], ("previous sample", "sample")
