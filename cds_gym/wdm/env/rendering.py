"""Drawing an episode of FiberWDM-v0, as a picture or a line of text."""

from typing import Any

import numpy as np

from cds_gym._support.drawing import Window, new_figure, to_image
from cds_gym.wdm.env.rules import NetworkRules

_MOST_MARGIN_DB, _MOST_NAMED_LINKS = 5, 16


class NetworkDisplay:
    """An episode's infos so far, and the ways to show them."""

    def __init__(self, rules: NetworkRules) -> None:
        self.rules = rules
        self.history: list[dict[str, Any]] = []
        self.window = Window()

    def render(self, mode: str, paths: np.ndarray) -> np.ndarray | str | None:
        """Show the episode in one of the render modes. `paths` are the lightpaths' present records."""
        if mode == "ansi":
            return self._text()
        image = self._image(paths["snr_db"] - self.rules.required_snr_db[paths["mode"]])
        if mode == "rgb_array":
            return image
        self.window.show(image)
        return None

    def _text(self) -> str:
        now = self.history[-1]
        return (
            f"cycle {len(self.history) - 1:3d}  carried {now['carried_tbps']:.2f} Tb/s  "
            f"mean margin {now['margin_db']:.1f} dB  down {now['outage']:.0%}"
        )

    def _image(self, margins_db: np.ndarray) -> np.ndarray:
        figure = new_figure(9.6, 6)
        figure.set_layout_engine("constrained")
        spectrum, capacity = figure.subplots(2, height_ratios=(3, 2))
        figure.suptitle(self._text(), fontsize=9, family="monospace")
        if self.rules.network:
            self._spectrum(spectrum, margins_db)
        else:
            spectrum.bar(range(len(margins_db)), margins_db, color=np.where(margins_db < 0, "C3", "C0"))
            spectrum.set(xlabel="lightpath", ylabel="margin (dB)")
        carried, outage = (
            np.array([info[key] for info in self.history]) for key in ("carried_tbps", "outage")
        )
        hours, failed = np.arange(len(carried)) * self.rules.step_hours, outage > 0
        capacity.step(hours, carried, where="mid")
        capacity.plot(hours[failed], carried[failed], "x", color="C3", label="a lightpath is down")
        capacity.set(
            xlabel="hours", ylabel="carried (Tb/s)", xlim=(0, self.rules.cycles * self.rules.step_hours)
        )
        capacity.legend(loc="best", fontsize=8)
        return to_image(figure)

    def _spectrum(self, axes: Any, margins_db: np.ndarray) -> None:
        """A row for each link in use, in which each taken slot has the colour of its lightpath's margin."""
        from matplotlib import colormaps

        network, lightpaths = self.rules.network, self.rules.lightpaths
        assert network
        slots = max(lightpath.slot for lightpath in lightpaths) + 1
        cells = np.full((len(network.links), slots), np.nan)
        for lightpath, margin_db in zip(lightpaths, margins_db, strict=True):
            cells[network.links_of(lightpath.route), lightpath.slot] = margin_db
        used = np.flatnonzero(~np.isnan(cells).all(axis=1))
        edges = network.grid.frequency_thz(np.arange(slots + 1) - 0.5), np.arange(len(used) + 1) - 0.5
        colours = colormaps["viridis"].with_extremes(under="C3")
        mesh = axes.pcolormesh(*edges, cells[used], cmap=colours, vmin=0, vmax=_MOST_MARGIN_DB)
        axes.figure.colorbar(mesh, extend="both", label="margin (dB); red is down")
        axes.set(xlabel="frequency (THz)", ylabel="link")
        axes.invert_yaxis()
        if len(used) <= _MOST_NAMED_LINKS:
            names = [network.links[link].name for link in used]
            axes.set_yticks(range(len(used)), names, fontsize=8, parse_math=False)
