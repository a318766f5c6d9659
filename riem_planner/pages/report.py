"""One HTML page on a study: its verdict, and an animation and plots of each compared motion."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from riem_planner.analysis.motions.efforts import TORQUE
from riem_planner.analysis.motions.figures import RecordedMotion
from riem_planner.analysis.motions.study import Study
from riem_planner.analysis.motions.summary import Finding, verdict
from riem_planner.arrays import Array, Mask
from riem_planner.model.robot import Robot
from riem_planner.pages.rendering import facing, inline_svg, plot_style, render
from riem_planner.pages.skeleton import bars, body_poses

FRAMES = 151
MOST_POINTS, MOST_ROWS = 1200, 2000
_WIDE: dict[str, Any] = {"linewidth": 4, "alpha": 0.25}
_THIN: dict[str, Any] = {"linewidth": 1.2}
_DASHED: dict[str, Any] = {"linewidth": 1.1, "linestyle": "--"}
_TIGHT: dict[str, Any] = {"handlelength": 1.4, "columnspacing": 1.0, "fontsize": 6.5}
_COSTS: dict[str, dict[str, Any]] = {
    "quintic": {"color": "0.5", "linestyle": ":"},
    "recorded": {"color": "k", **_WIDE},
    "measured": {"color": "k", **_THIN},
    "optimal": {"color": "C2", **_DASHED},
}


def report_html(study: Study, more: Sequence[Finding] = ()) -> str:
    """The HTML page of a study. `more` are findings to show before the study's own."""
    sentence, findings = verdict(study)
    other = "Gazebo" if "replay" in study.result else "optimum"
    is_torque = np.array([joint["status"] == TORQUE for joint in study.result["effort"]])
    with plot_style():
        plots = {
            index: _plots(study.robot, each, other, is_torque)
            for index, each in study.sample.items()
        }
    scenes = {
        index: _animation(study.robot, motion) | {"boxes": plots[index][1]}
        for index, motion in study.sample.items()
    }
    motions = study.result["motions"]
    worst = max(
        study.sample,
        key=lambda i: motions[i].get("cost_gap") or max(motions[i].get("replay_rms_error") or [0]),
        default=None,
    )
    return render(
        "pages/report.html",
        result=study.result,
        sentence=sentence,
        findings=[*more, *findings],
        other=other,
        plots="",
        figures={index: svg for index, (svg, _) in plots.items()},
        scenes=scenes,
        first=worst,
        count=FRAMES,
        rows=[(i, m) for i, m in enumerate(motions) if i < MOST_ROWS or i in study.sample],
    )


def _plots(
    robot: Robot, motion: RecordedMotion, other: str, is_torque: Mask
) -> tuple[str, list[list[float]]]:
    """The SVG, and each plot's left, top, width and height as shares of it."""
    figure = Figure(figsize=(8, 6.2), layout="constrained")
    every = 1 + len(motion.model) // MOST_POINTS
    rows, start = motion.estimate[::every], motion.figures["start"]
    replayed = other == "Gazebo"
    panels = figure.subplots(2 if replayed else 3, 2, sharex=True).ravel()
    t = rows.times
    angle, effort = _unit(robot, "rad", "m"), _unit(robot, "N·m", "N")

    position, torque, speed, error, *rest = panels
    _joints(position, f"Position ({angle})", t, rows.recorded, "measured", _THIN)
    _joints(torque, f"Torque ({effort})", t, motion.model[::every], "model", _WIDE)
    measured = np.where(is_torque, rows.effort, np.nan)
    _joints(torque, None, t, measured, "measured", _THIN)
    _limits(torque, robot.limits.effort, motion.model, measured)
    _joints(speed, f"Velocity ({_unit(robot, 'rad/s', 'm/s')})", t, rows.velocities, None, _THIN)
    _limits(speed, robot.limits.velocity, rows.velocities)
    small = _unit(robot, "mrad", "mm")
    if motion.reference is not None:
        _joints(position, None, t, motion.reference[::every], "reference", _WIDE)
    if motion.other is not None:
        times, positions = start + motion.other[0][::every], motion.other[1][::every]
        _joints(position, None, times, positions, other, _DASHED)
    if replayed and motion.other is not None:
        apart = positions - _sampled(times, motion.estimate.times, motion.estimate.recorded)
        _joints(error, f"Gazebo minus recording ({small})", times, 1e3 * apart, None, _THIN)
    elif motion.reference is not None:
        behind = 1e3 * (rows.recorded - motion.reference[::every])
        _joints(error, f"Measured minus reference ({small})", t, behind, None, _THIN)
    else:
        title = f"Acceleration ({_unit(robot, 'rad/s²', 'm/s²')})"
        _joints(error, title, t, rows.accelerations, None, _THIN)
    if motion.residual is not None:
        spent, residual = rest
        for name, style in _COSTS.items():
            if name in motion.costs and not (name == "quintic" and _is_shortcut(motion)):
                times, values = motion.costs[name]
                label = f"{'model' if name == 'recorded' else name} {values[-1]:.4g}"
                spent.plot(start + times[::every], values[::every], label=label, **style)
        spent.set_title("Cost so far")
        spent.legend()
        title, (times, values) = "Costate residual (0 on a free optimum)", motion.residual
        _joints(residual, title, start + times, values, None, _THIN | {"marker": "."})
        residual.set_ylim(0, max(0.02, 1.1 * values.max()))
    for axes in (position, torque):
        axes.legend(loc="lower right", bbox_to_anchor=(1.02, 0.97), ncols=3, **_TIGHT)
    for axes in panels[-2:]:
        axes.set(xlabel="Time in the bag (s)", xlim=(start, start + motion.figures["duration"]))
        axes.ticklabel_format(axis="x", useOffset=False)
    keys = [Line2D([], [], color=f"C{index}") for index in range(len(robot.joint_names))]
    figure.legend(keys, robot.joint_names, loc="outside upper center", ncols=min(len(keys), 4))
    svg = inline_svg(figure)
    boxes = [axes.get_position() for axes in panels]
    return svg, np.round([[b.x0, 1 - b.y1, b.width, b.height] for b in boxes], 4).tolist()


def _is_shortcut(motion: RecordedMotion) -> bool:
    """Whether the quintic is cheap only because it leaves out the turning points."""
    figures = motion.figures
    return bool(figures["turning_points"] and figures["quintic_cost"] < figures["recorded_cost"])


def _unit(robot: Robot, turning: str, sliding: str) -> str:
    return ", ".join(dict.fromkeys(turning if angular else sliding for angular in robot.angular))


def _joints(
    axes: Axes, title: str | None, t: Array, rows: Array, label: str | None, style: dict[str, Any]
) -> None:
    if title:
        axes.set_title(title)
    for index, values in enumerate(rows.T):
        axes.plot(t, values, f"C{index}", **style)
    if label and not np.isnan(rows).all():
        axes.plot([], [], "k", label=label, **style)


def _limits(axes: Axes, limits: Array, *curves: Array) -> None:
    """Draw dotted lines at the limits that their own joint comes near."""
    for sign in (-1, 1):
        peaks = np.nanmax(sign * np.vstack(curves), axis=0)
        for index in np.flatnonzero(peaks > 0.6 * limits):
            axes.axhline(sign * limits[index], color=f"C{index}", linestyle=":", linewidth=1)


def _sampled(times: Array, t: Array, rows: Array) -> Array:
    return np.column_stack([np.interp(times, t, values) for values in rows.T])


def _animation(robot: Robot, motion: RecordedMotion) -> dict[str, Any]:
    """Stick figures, [frame][bar][end], of the recording and of what it is compared with."""
    start, duration = motion.figures["start"], motion.figures["duration"]
    times = np.linspace(0, duration, FRAMES)
    curves = [(motion.estimate.times - start, motion.estimate.recorded), motion.other]
    poses = body_poses(robot, np.vstack([_sampled(times, *c) for c in curves if c]))[:, :, :3]
    sticks = [
        np.column_stack([ends, [1, 1]]) @ poses[:, body].swapaxes(1, 2)
        for body, *ends in bars(robot, set())
        if body
    ]
    points, flat = facing(np.concatenate(sticks, axis=1), robot.model.gravity.linear)
    figures = points.reshape(-1, FRAMES, len(sticks), 2, 3).round(3).tolist()
    return {"start": start, "duration": duration, "figures": figures, "flat": flat}
