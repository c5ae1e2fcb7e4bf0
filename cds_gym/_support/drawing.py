"""Showing a matplotlib figure as an image or in a window. Matplotlib loads on first use."""

from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from matplotlib.figure import Figure

RENDER_MODES = ["rgb_array", "human", "ansi"]


def new_figure(width_inches: float = 8.0, height_inches: float = 4.8) -> "Figure":
    """A figure that needs no display and that pyplot does not track."""
    from matplotlib.figure import Figure

    return Figure((width_inches, height_inches), dpi=100)


def to_image(figure: "Figure") -> np.ndarray:
    """The figure's pixels, as uint8 [height, width, 3]."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[..., :3].copy()


class Window:
    """The window of `render_mode="human"`. It shows nothing where there is no display."""

    def __init__(self) -> None:
        self._picture: Any = None

    def show(self, image: np.ndarray) -> None:
        """Open the window if need be, and put `image` in it."""
        from matplotlib import pyplot

        if self._picture is None:
            figure = pyplot.figure(figsize=(image.shape[1] / 100, image.shape[0] / 100), dpi=100)
            axes = figure.add_axes((0, 0, 1, 1))
            axes.set_axis_off()
            self._picture = axes.imshow(image)
        self._picture.set_data(image)
        if self._picture.figure.canvas.required_interactive_framework:
            pyplot.pause(0.001)

    def close(self) -> None:
        """Close the window, if it is open."""
        if self._picture is not None:
            from matplotlib import pyplot

            pyplot.close(self._picture.figure)
            self._picture = None

    def __reduce__(self) -> tuple[type, tuple[()]]:
        """A copy of an environment opens a window of its own."""
        return Window, ()
