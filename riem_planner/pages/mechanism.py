"""A mechanism's simulation as an HTML page."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from riem_planner.arrays import Array
from riem_planner.mechanisms.mechanism import Mechanism
from riem_planner.mechanisms.optimization import Optimum
from riem_planner.mechanisms.simulation import Simulation
from riem_planner.mechanisms.table import efforts, reactions
from riem_planner.pages.rendering import inline_svg, plot_style, render
from riem_planner.pages.scenery.embedding import embedded
from riem_planner.pages.scenery.mechanism import mechanism_drawing

MAX_CURVES = 6
_Curves = Mapping[str, Array]


def page(
    mechanism: Mechanism,
    run: Simulation,
    warnings: Iterable[str],
    gradients: Array | None = None,
    optimum: Optimum | None = None,
) -> str:
    """One HTML page, with an animation."""
    with plot_style():
        plots = _plots(run, optimum)
    return render(
        "pages/mechanism.html",
        name=run._linkage.parts.description.name or mechanism.files[0].stem,
        run=run,
        optimum=optimum,
        bounds=mechanism.bounds,
        gradients=gradients,
        warnings=list(warnings),
        energy_change=abs(run.energy - run.energy[0]).max(),
        plots=plots,
        view=embedded(mechanism_drawing(run._linkage, run.times, run.positions)),
    )


def _panels(run: Simulation) -> dict[str, _Curves]:
    parts = run._linkage.parts
    actuated = [motor.joint for motor in parts.motors] + [drive.joint for drive in parts.drives]
    joints = dict.fromkeys([*actuated, *range(len(run.joint_names))])
    forces = {name: np.linalg.norm(rows[:, :3], axis=1) for name, rows in reactions(run).items()}
    panels: dict[str, _Curves] = {
        "Joint position (rad or m)": {run.joint_names[j]: run.positions[:, j] for j in joints},
        "Actuator effort (N·m or N)": efforts(run),
        "Closure force (N)": forces,
        "Energy gained (J)": {"energy": run.energy - run.energy[0]},
        "Joint velocity (rad/s or m/s)": {run.joint_names[j]: run.velocities[:, j] for j in joints},
    }
    return {title: curves for title, curves in panels.items() if curves}


def _plots(run: Simulation, optimum: Optimum | None) -> str:
    figure = Figure(figsize=(6.6, 6), layout="constrained")
    grid = list(figure.subplots(2, 2).flat)
    earlier = {}
    if optimum is not None:
        earlier, search = _panels(optimum.first), grid.pop()
        search.plot(optimum.costs, "k.-", linewidth=1.2, markersize=4)
        search.set(title="Cost", xlabel="Iteration")
        search.xaxis.set_major_locator(MaxNLocator(integer=True))
    for title, curves in _panels(run).items():
        if grid:
            _draw(grid.pop(0), title, run.times, curves, earlier.get(title))
    for unused in grid:
        unused.remove()
    return inline_svg(figure)


def _draw(axes: Axes, title: str, times: Array, curves: _Curves, earlier: _Curves | None) -> None:
    names = list(curves)[:MAX_CURVES]
    lines: list[Any] = []
    for index, name in enumerate(names):
        if earlier is not None:
            axes.plot(times, earlier[name], f"C{index}", linewidth=4, alpha=0.25)
        lines += axes.plot(times, curves[name], f"C{index}", linewidth=1.2)
    more = f", {len(names)} of {len(curves)}" if len(names) < len(curves) else ""
    axes.set(title=title + more, xlabel="Time (s)")
    if names != ["energy"]:
        labels = [" " + " ".join(name.split())[:18] for name in names]  # "_a" would be left out
        axes.legend(
            lines, labels, loc="upper center", bbox_to_anchor=(0.5, -0.25), ncols=3,
            handlelength=1.2, handletextpad=0.2, columnspacing=0.8,
        )  # fmt: skip
