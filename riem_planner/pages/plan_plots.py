"""A plan's plots: one above the other on one axis of time, with their limits and the steps."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from riem_planner.arrays import Array
from riem_planner.pages.clearance import Clearances
from riem_planner.pages.limited import Limited
from riem_planner.pages.portrait import Portrait
from riem_planner.pages.rendering import inline_svg, plot_style

_NEAR = 0.6
"""A limit is drawn if its curve comes this near, as a share of it. So is a plot's nearest one."""
_NARROWEST_STEP = 0.022
"""The share of the duration that a step needs for its number to fit."""
_LIMIT: dict[str, Any] = {"linestyle": (0, (4, 2)), "linewidth": 0.9}
_LEGEND: dict[str, Any] = {"loc": "lower right", "bbox_to_anchor": (1.01, 0.95), "ncols": 3}


def plan_plots(portrait: Portrait) -> tuple[str, list[float]]:
    """The SVG, and the left, top, width and height of the plots together, as shares of it."""
    duration, clearances = float(portrait.drawing.times[-1]), portrait.clearances
    count = len(portrait.quantities) + bool(clearances and clearances.gaps)
    with plot_style():
        legend = 0.4 + 0.17 * math.ceil(len(portrait.quantities[-1].labels) / 3)
        figure = Figure(figsize=(5.6, height := legend + 0.3 + 1.22 * count))
        margins = {"left": 0.1, "right": 0.99, "top": 1 - legend / height, "bottom": 0.45 / height}
        panels = list(figure.subplots(count, sharex=True, gridspec_kw=margins | {"hspace": 0.36}))
        for axes, quantity in zip(panels[::-1], portrait.quantities[::-1], strict=False):
            lines = _draw(axes, np.linspace(0, duration, len(quantity.values)), quantity)
            labels = [" " + " ".join(name.split())[:22] for name in quantity.labels]
            if not quantity.of_joints:
                axes.legend(lines, labels, **_LEGEND)
            elif quantity.kind == "position":
                figure.legend(lines, labels, loc="upper center", ncols=3)
        if clearances and clearances.gaps:
            _draw_clearance(panels[0], clearances)
        _draw_steps(panels, portrait.steps, duration)
        panels[-1].set(xlabel="Time (s). Dashed lines are limits.", xlim=(0, duration))
        svg = inline_svg(figure)
    top, bottom = panels[0].get_position(), panels[-1].get_position()
    return svg, np.round([top.x0, 1 - top.y1, top.width, top.y1 - bottom.y0], 4).tolist()


def _draw(axes: Axes, times: Array, quantity: Limited) -> list[Any]:
    values = quantity.values
    if not quantity.of_joints:  # pale where it has no limit
        axes.plot(times, values, "#c3cad1", linewidth=0.9)
        values = np.where(np.isfinite(quantity.most), values, np.nan)
    lines = axes.plot(times, values, linewidth=1.1)
    for index, line in enumerate(lines):
        line.set_linestyle(("-", "-.", ":")[index // 10 % 3])
        if not quantity.of_joints:
            line.set_color(("#12476b", "#19a7a0", "#8c564b")[index % 3])
    with np.errstate(all="ignore"):
        ends = np.array([quantity.least, quantity.most])
        used = np.nan_to_num(quantity.values / ends, posinf=0, neginf=0).max(axis=1)
    drawn = (used >= min(_NEAR, used.max())) | (not quantity.of_joints)
    for side, entry in np.argwhere(drawn):
        limit = np.where(np.isfinite(ends[side, :, entry]), ends[side, :, entry], np.nan)
        colour = lines[entry].get_color() if quantity.of_joints else "C3"
        axes.plot(times, limit, color=colour, gid=f"{quantity.kind}-limit-{side}-{entry}", **_LIMIT)
    if quantity.kind in ("upright", "no_spill"):  # where it is free, it may be far larger
        highest = ends[np.isfinite(ends)].max(initial=0.0)
        axes.set_ylim(0, 1.5 * highest or None)
    axes.set_title(quantity.title, y=1, pad=4)
    return lines


def _draw_clearance(axes: Axes, clearances: Clearances) -> None:
    times, gaps, asked = clearances.times, clearances.gaps, clearances.asked
    for (name, gap), colour in zip(gaps.items(), ("#12476b", "#8a949c"), strict=False):
        axes.plot(times, 1e3 * gap, colour, linewidth=1.2, label=name)
    if asked.any():
        axes.plot(times, 1e3 * asked, color="C3", **_LIMIT)
    axes.set_title("Clearance (mm)", y=1, pad=4)
    axes.set_yscale("symlog", linthresh=10)
    axes.yaxis.set_major_formatter("{x:g}")
    top = 1.5e3 * max(asked.max(), *(np.nanmax(gap) for gap in gaps.values()))
    if 10 < top < 100:  # with ticks at 0 and 10 alone, the scale would pass for a linear one
        axes.set_yticks([0, 5, 10, 20, 50])
    axes.set_ylim(0, top)
    axes.legend(**_LEGEND)


def _draw_steps(panels: list[Axes], steps: list[tuple[float, float, str]], duration: float) -> None:
    """Shade every other step, and number them along the foot of the first plot."""
    if not steps:
        return
    shaded = [(began, ended - began) for began, ended, _ in steps[1::2]]
    for axes in panels:
        place = axes.get_xaxis_transform()
        axes.broken_barh(shaded, (0, 1), transform=place, color="#eef1f5", linewidth=0, zorder=0)
    for number, (began, ended, _) in enumerate(steps, 1):
        if ended - began >= _NARROWEST_STEP * duration:
            style: dict[str, Any] = {"ha": "center", "va": "bottom", "size": 7, "color": "#555"}
            place = panels[0].get_xaxis_transform()
            panels[0].text((began + ended) / 2, 0.02, str(number), transform=place, **style)
