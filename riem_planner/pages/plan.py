"""A plan as a page: the arm among its obstacles, its joints, and its clearance."""

from contextlib import suppress
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from riem_planner.arrays import Array
from riem_planner.collision.pairs import checked_pairs
from riem_planner.collision.world import World
from riem_planner.errors import PlannerError
from riem_planner.pages.plan_scene import scene_data
from riem_planner.pages.rendering import inline_svg, plot_style, render
from riem_planner.results.trajectory import Trajectory
from riem_planner.verification.collisions.check import clearances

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
    animation = scene_data(task.robot, links, list(task.scene.solids), positions)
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


def _plots(trajectory: Trajectory) -> str:
    times = np.linspace(0, trajectory.duration, _SAMPLES)
    motion = trajectory.sample(times)
    gaps = _clearances(trajectory, motion.positions)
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
        _draw_clearance(axes["gap"], times, gaps, trajectory._task.scene.clearance)
    return inline_svg(figure)


def _clearances(trajectory: Trajectory, positions: Array) -> dict[str, Array]:
    if not trajectory._task.check_collisions:
        return {}
    world = World(trajectory._task, positions[-1:])
    kinds = {"to obstacles": ~world.internal, "to itself": world.internal}
    counted = {name: pairs & ~world.resting for name, pairs in kinds.items()}
    return {
        name: clearances(world, positions, pairs) for name, pairs in counted.items() if any(pairs)
    }


def _draw_clearance(axes: Axes, times: Array, gaps: dict[str, Array], asked: float) -> None:
    for (name, gap), colour in zip(gaps.items(), ("#12476b", "#8a949c"), strict=False):
        axes.plot(times, 1e3 * gap, colour, linewidth=1.4, label=name)
    if asked:
        axes.axhline(1e3 * asked, color="C3", linestyle="--", linewidth=1, label="asked for")
    axes.set(title="Clearance (mm)", xlabel="Time (s)")
    axes.set_yscale("symlog", linthresh=10)
    axes.yaxis.set_major_formatter("{x:g}")
    axes.set_ylim(0, 1.5e3 * max(asked, *(gap.max() for gap in gaps.values())))
    axes.legend(loc="lower right", bbox_to_anchor=(1, 0.97), ncols=3)
