"""riem-planner inspect"""

import json
import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from riem_planner.cli.flags import apply_flags, robot_flags
from riem_planner.cli.output import print_result
from riem_planner.cli.terminal import printable, table
from riem_planner.errors import PlannerError

if TYPE_CHECKING:
    from riem_planner.model.robot import Robot


@click.command(no_args_is_help=True)
@click.argument("urdf", required=False)
@robot_flags
@click.option("--json", "as_json", is_flag=True, help="Write JSON instead of tables.")
def inspect(urdf: str | None, as_json: bool, **flags: Any) -> None:
    """Show a robot's joints, limits and masses, and what is wrong with its files.

    URDF is a URDF or xacro file, or a package:// URI. Without it, that of --moveit-config.
    """
    from riem_planner.inputs.files import locate
    from riem_planner.model.robot import Robot

    keywords = apply_flags({}, flags)
    if urdf is None:
        if "moveit_config" not in keywords:
            raise PlannerError("name a URDF, or give --moveit-config.")
        return _show(_report(Robot.from_moveit_config(**keywords)), as_json)
    path = locate(urdf)
    try:
        robot = Robot.from_urdf(path, **keywords)
    except PlannerError as error:
        return _show_outline(path, keywords.get("xacro_args"), error, as_json)
    _show(_report(robot), as_json)


def _show(report: dict[str, Any], as_json: bool) -> None:
    print_result(json.dumps(report, indent=2) if as_json else _as_text(report))


def _show_outline(path: Path, xacro_args: Any, error: PlannerError, as_json: bool) -> None:
    """Show a URDF that cannot be planned for. The error stands, unless the file is valid."""
    from riem_planner.model.loading.outline import read_outline

    of_urdf = path.is_file() and _refusal(path, xacro_args) == str(error)  # a pipe is spent
    outline = read_outline(path, xacro_args) if of_urdf else None
    if outline is None:
        raise error
    report = {
        "name": outline.name,
        "all_joints": outline.joints,
        "links": outline.links,
        "mass": sum(link["mass"] for link in outline.links),
        "warnings": [
            f"nothing can be planned: {fault}" for fault in outline.faults or [str(error)]
        ],
    }
    _show(report, as_json)
    if outline.faults:
        raise error


def _refusal(path: Path, xacro_args: Any) -> str | None:
    """Why the URDF alone does not load, with no other file and no choice of joints."""
    from riem_planner.model.robot import Robot

    try:
        Robot.from_urdf(path, xacro_args=xacro_args)
    except PlannerError as error:
        return str(error)
    return None


def _report(robot: "Robot") -> dict[str, Any]:
    from riem_planner.collision.pairs import checked_pairs

    description, selection = robot.description, robot.tree.selection
    columns = vars(robot.limits) | {
        name: getattr(robot, name) for name in ("damping", "friction", "armature")
    }
    estimated = any(link.estimated for link in description.links.values())
    try:
        collision_warnings = checked_pairs(robot).warnings
    except PlannerError as error:
        collision_warnings = (str(error),)
    warnings = [*robot.warnings, *collision_warnings]
    free = (robot.limits.acceleration == math.inf) & ~robot.passive
    if names := [repr(name) for name, its in zip(robot.joint_names, free, strict=True) if its]:
        forced = all(map(math.isfinite, robot.limits.effort[free]))
        outcome = "accelerates as hard as the torques allow" if forced else "has no bound"
        warnings.append(
            f"no acceleration limit is given for {', '.join(names)}, so `cost: time` {outcome}. "
            "Give max_acceleration in a limits file."
        )
    return {
        "name": description.name,
        "root": description.root,
        "joints": [
            {"name": name, "type": description.joints[name].kind}
            | {key: _finite(values[index]) for key, values in columns.items()}
            | ({"passive": name in selection.passive} if robot.has_passive else {})
            for index, name in enumerate(robot.joint_names)
        ],
        "mimic": [
            {"name": name, **vars(rule)}
            for name, rule in selection.moving.items()
            if name != rule.leader
        ],
        "locked": [{"name": name, "position": value} for name, value in selection.locked.items()],
        "links": [
            {"name": link.name, "mass": link.mass, "collision_shapes": len(link.shapes)}
            | ({"estimated": link.estimated} if estimated else {})
            for link in description.links.values()
        ],
        "mass": sum(link.mass for link in description.links.values()),
        "groups": [
            {"name": name, "joints": joints} for name, joints in robot.semantics.groups.items()
        ],
        "states": [{"name": state.name, "group": state.group} for state in robot.semantics.states],
        "speed_near_stops": [
            {"name": robot.joint_names[limit.joint], "stop": limit.stop}
            | {"velocity_offset": limit.offset, "deceleration_limit": limit.deceleration}
            for limit in robot.stops
        ],
        "warnings": warnings,
    }


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


def _as_text(report: dict[str, Any]) -> str:
    titles = {
        "joints": "Planned joints (SI units; - is no limit)",
        "all_joints": "Joints, as the file gives them",
        "speed_near_stops": "Speed limits near the stops",
        "mimic": "Mimic joints",
        "locked": "Locked joints",
        "links": "Links",
        "groups": "Groups",
        "states": "Named states",
    }
    heading = f"{report['name']}: {report['mass']:.4g} kg"
    heading += " with estimates" * ("estimated" in report["links"][0])
    if "root" in report:
        heading += f", root link {report['root']}"
    parts = [printable(heading)]
    parts += [f"{title}\n{table(report[key])}" for key, title in titles.items() if report.get(key)]
    warnings = [f"warning: {printable(warning)}" for warning in report["warnings"]]
    return "\n\n".join([*parts, "\n".join(warnings) or "Nothing is wrong."])
