"""The arm's demo: one job that picks a part, carries it level round a wall and places it."""

import json
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import tostring

import numpy as np

from riem_planner import Robot, plan
from riem_planner.analysis.bags.recording import open_recording
from riem_planner.analysis.motions.optimality import cost_along
from riem_planner.arrays import Array
from riem_planner.inputs.files import locate
from riem_planner.model.loading.urdf import read_xml_file
from riem_planner.pages.plan import plan_page
from riem_planner.ros.demo.figures import demo_figures
from riem_planner.ros.demo.run import recorded_run
from riem_planner.ros.messages import to_reference

URDF = "package://riem_planner/urdf/arm.urdf.xacro"
PARAMETER_FILE = "package://riem_planner/config/arm.yaml"
LIMITS = "package://riem_planner/config/arm_limits.yaml"
PICK, SIDE, MASS = (0.5, -0.35), 0.06, 1.0
HOME = [0.0, 0.1, 1.4, 0.0, 1.5, 0.0]
APPROACH = 0.08
"""The length of the straight moves to and from the table, in metres."""
GAP, CLEARANCE = 0.015, 0.01
"""Between the gripper and the part's top, and from everything else, in metres."""
COST = "acceleration"
"""By which the carrying motion is compared with a quintic. It is planned with the default cost."""
SETTLING = 0.7


def _box(name: str, position: tuple[float, ...], size: tuple[float, ...]) -> dict[str, Any]:
    shape = {"type": "box", "dimensions": size}
    return {"id": name, "primitives": [shape], "pose": {"position": position}}


FIXTURES = (
    _box("table", (0.3, 0, -0.025), (1.2, 1.4, 0.05)),
    _box("wall", (0.5, 0, 0.15), (0.4, 0.04, 0.3)),
)
PART = _box("part", (*PICK, SIDE / 2), (SIDE,) * 3)
RESTING = (("part", "table"),)


def _above(x: float, y: float) -> dict[str, Any]:
    """The gripper pointing down, an approach's length over a part that stands there."""
    return {"frame": "tool", "position": [x, y, SIDE + GAP + APPROACH], "orientation": [0, 1, 0, 0]}


_DOWN, _UP = (
    {"goal": {"frame": "tool", "by": [0, 0, z]}, "path": "line"} for z in (-APPROACH, APPROACH)
)
_LEVEL = {"upright": {"frame": "tool", "axis": [0, 0, -1], "within": "10 deg"}}
JOB: dict[str, Any] = {
    "clearance": CLEARANCE,
    "steps": [
        {"goal": _above(*PICK)},
        _DOWN | {"pick": {"link_name": "tool", "object": {"id": "part"}, "mass": MASS}},
        _UP,
        {"goal": _above(PICK[0], -PICK[1]), "keep": [_LEVEL]},
        _DOWN | {"place": "part"},
        _UP,
        {"goal": HOME},
    ],
}
_CARRYING = (2, 5)
"""The steps that pick and place."""


def part_as_payload(mass: float) -> dict[str, Any]:
    """The cube where the gripper holds it."""
    inertia = (np.eye(3) * mass * SIDE**2 / 6).tolist()
    return {"frame": "tool", "mass": mass, "com": [0, 0, GAP + SIDE / 2], "inertia": inertia}


def pick_and_place(folder: Path) -> dict[str, float]:
    """Write bag/, report.html and summary.json into an empty folder, and return the summary."""
    description = tostring(read_xml_file(locate(URDF), None)[0], encoding="unicode")
    with recorded_run(folder / "bag", PARAMETER_FILE, description) as run:
        run.change_scene(scene=[*FIXTURES, PART], allowed_contacts=RESTING)

        def gripper(pick: str) -> None:
            run.load(part_as_payload(MASS) if pick else None)
            run.simulate(SETTLING)

        result = run.run_job(gripper, **JOB)
        run.simulate(SETTLING)

    with open_recording(folder / "bag", keywords={"payload": part_as_payload(MASS)}) as recording:
        whole = to_reference(result.trajectory, recording.robot.joint_names)
        picked, placed = (result.end_times[step - 1] for step in _CARRYING)
        carrying = (picked - 1e-8 <= whole.times) & (whole.times <= placed + 1e-8)
        points = whole.sampled(whole.times[carrying])
        points = points.shifted(-points.times[0])
        planned_cost = float(cost_along(recording.robot, COST, points)[1][-1])
        each = [demo_figures(recording, COST, planned_cost, motion) for motion in range(3)]
    worst = max(figures["rms_tracking_error"] for figures in each)
    summary = each[1] | {"rms_tracking_error": worst, "final_error": each[2]["final_error"]}
    page = _page(whole.positions[0], each[1]["rms_tracking_error"])
    (folder / "report.html").write_text(page, encoding="utf-8")
    (folder / "summary.json").write_text(json.dumps(summary, indent=2) + "\n")
    return summary


def _page(start: Array, error: float) -> str:
    """The page of the job.

    A message holds only a plan's points, so the node's request is planned once more.
    """
    robot = Robot.from_urdf(URDF, limits=LIMITS)
    trajectory = plan(robot, start, **JOB, scene=[*FIXTURES, PART], allowed_contacts=RESTING)
    outcome = f"Gazebo carried the {MASS:g} kg part within {1e3 * error:.2g} mrad RMS"
    return plan_page(trajectory, {"warnings": [], "advice": [outcome]})
