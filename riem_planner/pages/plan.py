"""A plan as a page: the arm among its obstacles, its joints, and its clearance."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from riem_planner.arrays import Array
from riem_planner.collision.pairs import checked_pairs
from riem_planner.collision.shapes.solids import Solid
from riem_planner.errors import PlannerError
from riem_planner.pages.plan_scene import scene_data
from riem_planner.pages.rendering import inline_svg, plot_style, render
from riem_planner.results.trajectory import Trajectory
from riem_planner.verification.collisions.check import clearances
from riem_planner.worlds import Worlds

FRAME_RATE = 40
MAX_FRAMES = 400
_SAMPLES = 300


def plan_page(trajectory: Trajectory, record: dict[str, Any]) -> str:
    """One HTML page, with an animation. `record` is the plan as it is written to a file."""
    task, duration = trajectory._task, trajectory.duration
    links = []
    with suppress(PlannerError):  # with collisions ignored, a mesh may be missing
        links = checked_pairs(task.robot).solids
    frames = np.linspace(0, duration, min(int(FRAME_RATE * duration) + 2, MAX_FRAMES))
    positions = trajectory.sample(frames).positions
    shown = _shown(trajectory, frames)
    animation = scene_data(task.robot, links, list(shown), positions)
    for shape, spans in zip(animation["shapes"][len(links) :], shown.values(), strict=True):
        if spans != [[0, len(frames)]]:  # it is picked or placed
            shape |= {"frames": spans, "role": "carried" if shape["body"] else "part"}
    with plot_style():
        plots = _plots(trajectory)
    return render(
        "pages/plan.html",
        name=task.robot.description.name or "The robot",
        trajectory=trajectory,
        record=record,
        checked=task.check_collisions,
        plots=plots,
        animation=animation | {"times": frames.tolist()},
    )


def _stretches(trajectory: Trajectory, times: Array) -> Iterator[tuple[range, slice]]:
    """Each run of phases with one load and scene, and which of some ascending times are in it."""
    spline = trajectory._spline
    firsts = times.searchsorted(spline.times[spline.waypoints]).tolist()
    firsts[-1] = len(times)
    for run in trajectory._task.runs(lambda phase: (phase.robot, id(phase.scene))):
        yield run, slice(firsts[run.start], firsts[run.stop])


def _shown(trajectory: Trajectory, frames: Array) -> dict[Solid, list[list[int]]]:
    """Each solid of any phase's scene, and the ranges of the frames in which it is there."""
    shown: dict[Solid, list[list[int]]] = {}
    for run, rows in _stretches(trajectory, frames):
        for solid in trajectory._task.phases[run.start].scene.solids:
            spans = shown.setdefault(solid, [])
            if spans and spans[-1][1] == rows.start:
                spans[-1][1] = rows.stop
            else:
                spans.append([rows.start, rows.stop])
    return shown


def _plots(trajectory: Trajectory) -> str:
    times = np.linspace(0, trajectory.duration, _SAMPLES)
    motion = trajectory.sample(times)
    gaps = _clearances(trajectory, times, motion.positions)
    panels = {
        "Position (rad or m)": motion.positions,
        "Velocity (rad/s or m/s)": motion.velocities,
        "Effort (N·m or N)": motion.effort,
        "Acceleration (rad/s² or m/s²)": motion.accelerations,
    }
    figure = Figure(figsize=(8, 7.4 if gaps else 5.4), layout="constrained")
    titles = list(panels)
    grid: Any = [titles[:2], titles[2:]]
    if gaps:
        grid.insert(0, ["gap", "gap"])
    axes = figure.subplot_mosaic(grid)
    for title, values in panels.items():
        lines = axes[title].plot(times, values, linewidth=1.2)
        for index, line in enumerate(lines):
            line.set_linestyle(("-", "--", ":", "-.")[index // 10 % 4])
        axes[title].set(title=title, xlabel="Time (s)")
    labels = [" " + " ".join(name.split())[:24] for name in trajectory.joint_names]
    figure.legend(lines, labels, loc="outside lower center", ncols=4)
    if gaps:
        asked = np.zeros(len(times))
        for run, rows in _stretches(trajectory, times):
            asked[rows] = trajectory._task.phases[run.start].scene.clearance
        _draw_clearance(axes["gap"], times, gaps, asked)
    return inline_svg(figure)


def _clearances(trajectory: Trajectory, times: Array, positions: Array) -> dict[str, Array]:
    """The least distances at each time. They are NaN where no pair of a kind is kept apart."""
    if not trajectory._task.check_collisions:
        return {}
    task, spline = trajectory._task, trajectory._spline
    chosen = np.flatnonzero(np.isnan(task.waypoints).any(axis=1)).tolist()
    worlds = Worlds(
        task, [(index, spline.knots[spline.waypoints[index], :, 0]) for index in chosen]
    )
    gaps: dict[str, Array] = {}
    for run, rows in _stretches(trajectory, times):
        world = worlds.of(run.start)
        for name, kind in (("to obstacles", ~world.internal), ("to itself", world.internal)):
            if any(pairs := kind & ~world.resting) and rows.start < rows.stop:
                gap = gaps.setdefault(name, np.full(len(times), np.nan))
                gap[rows] = clearances(world, positions[rows], pairs)
    return gaps


def _draw_clearance(axes: Axes, times: Array, gaps: dict[str, Array], asked: Array) -> None:
    for (name, gap), colour in zip(gaps.items(), ("#12476b", "#8a949c"), strict=False):
        axes.plot(times, 1e3 * gap, colour, linewidth=1.4, label=name)
    if asked.any():
        axes.plot(times, 1e3 * asked, color="C3", linestyle="--", linewidth=1, label="asked for")
    axes.set(title="Clearance (mm)", xlabel="Time (s)")
    axes.set_yscale("symlog", linthresh=10)
    axes.yaxis.set_major_formatter("{x:g}")
    axes.set_ylim(0, 1.5e3 * max(asked.max(), *(np.nanmax(gap) for gap in gaps.values())))
    axes.legend(loc="lower right", bbox_to_anchor=(1, 0.97), ncols=3)
