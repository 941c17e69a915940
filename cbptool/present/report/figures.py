"""The report's charts and pictures, each as a PNG in a data address. Names stay in the HTML."""

import base64
import io
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps, colors, image, ticker
from matplotlib.figure import Figure

from cbptool.arrays import Array

INK, GREY, BLUE, ACCENT = "#1f2933", "#8a96a3", "#2b6cb0", "#d9730d"
_PICTURE_SIDE = 48
_PALETTE = [BLUE, "#dd6b20", "#2f855a", "#c53030", "#6b46c1", "#8c6d31", "#d53f8c", "#4a5568", "#a3a31a", "#00a3c4"]


def palette(classes: int) -> list[str]:
    return [
        _PALETTE[i] if i < len(_PALETTE) else colors.to_hex(colormaps["turbo"](i * 0.618 % 1)) for i in range(classes)
    ]


def _address(png: io.BytesIO) -> str:
    return "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()


def canvas(across: str, up: str, size: tuple[float, float] = (5.2, 3.1)) -> Any:
    axes = Figure(figsize=size, layout="constrained").subplots()
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(GREY)
    axes.tick_params(color=GREY, labelcolor=INK, labelsize=8.5)
    axes.set_xlabel(across[:60], color=INK, fontsize=9.5, parse_math=False)
    axes.set_ylabel(up[:60], color=INK, fontsize=9.5, parse_math=False)
    return axes


def plain_numbers(axes: Any) -> None:
    """Ticks that read as the data's values, with no offset or power beside the axis."""
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(lambda tick, _: format(tick + 0.0, ",.12g" if 1e4 <= abs(tick) < 1e10 else ".8g"))


def rendered(axes: Any) -> str:
    png = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")
        axes.figure.savefig(png, format="png", dpi=150, metadata={"Software": None})
    return _address(png)


def picture(pixels: Array, low: float, high: float) -> str:
    png, stride = io.BytesIO(), -(-max(pixels.shape) // _PICTURE_SIDE)
    image.imsave(
        png, pixels[::stride, ::stride], vmin=low, vmax=high, cmap="gray_r", format="png", metadata={"Software": None}
    )
    return _address(png)


def learning_curve(curves: Mapping[str, Sequence[float]], is_number: bool, rows: str) -> str:
    axes = canvas("epoch", "RMSE" if is_number else "error")
    lines = ("error", rows, BLUE), ("held_out_error", "held-out", GREY), ("valid_error", "validation", ACCENT)
    for key, name, colour in lines:
        if values := curves.get(key):
            axes.plot(
                np.arange(1, len(values) + 1),
                values,
                color=colour,
                label=name,
                marker="o" * (len(values) < 15),
                markersize=3,
            )
    axes.set_ylim(0, 1.05 * axes.get_ylim()[1])
    axes.xaxis.set_major_locator(ticker.MaxNLocator(integer=True))
    if not is_number:
        axes.yaxis.set_major_formatter(ticker.PercentFormatter(1))
    axes.legend(frameon=False, fontsize=9)
    return rendered(axes)


def reliability_curve(reliabilities: Array) -> str:
    """Fig. 1 of Paper A."""
    axes = canvas("units, most reliable first", "share of the commonest class")
    ordered = np.sort(reliabilities)[::-1]
    axes.stairs(ordered, np.arange(len(ordered) + 1), fill=True, color=BLUE, alpha=0.15)
    axes.stairs(ordered, np.arange(len(ordered) + 1), baseline=None, color=BLUE, linewidth=1.5)
    axes.set(xlim=(0, len(ordered)), ylim=(0, 1.03))
    axes.xaxis.set_major_locator(ticker.MaxNLocator(integer=True))
    return rendered(axes)


def profiles(centres: Array, shades: Sequence[str]) -> str:
    """Each unit's centre as a curve over the columns."""
    axes = canvas("column", "value", (10.6, 3.8))
    for centre, shade in zip(centres, shades, strict=True):
        axes.plot(np.arange(1, len(centre) + 1), centre, color=shade, linewidth=0.9, alpha=0.65)
    axes.margins(x=0)
    return rendered(axes)
