"""riem-planner inspect"""

import json
import math
from typing import TYPE_CHECKING, Any

import click

from riem_planner.cli.flags import apply_flags, robot_flags
from riem_planner.cli.output import print_result
from riem_planner.cli.terminal import printable, table
from riem_planner.errors import PlannerError

if TYPE_CHECKING:
    from riem_planner.model.robot import Robot


@click.command(no_args_is_help=True)
@click.argument("urdf")
@robot_flags
@click.option("--json", "as_json", is_flag=True, help="Write JSON instead of tables.")
def inspect(urdf: str, as_json: bool, **flags: Any) -> None:
    """Show a robot's joints, limits and masses, and what is wrong with its files.

    URDF is a URDF or xacro file, or a package:// URI.
    """
    from riem_planner.inputs.files import locate
    from riem_planner.model.robot import Robot

    report = _report(Robot.from_urdf(locate(urdf), **apply_flags({}, flags)))
    print_result(json.dumps(report, indent=2) if as_json else _as_text(report))


def _report(robot: "Robot") -> dict[str, Any]:
    from riem_planner.collision.pairs import checked_pairs

    description, selection = robot.description, robot.tree.selection
    columns = vars(robot.limits) | {
        name: getattr(robot, name) for name in ("damping", "friction", "armature")
    }
    try:
        collision_warnings = checked_pairs(robot).warnings
    except PlannerError as error:
        collision_warnings = (str(error),)
    warnings = [*robot.warnings, *collision_warnings]
    limited = zip(robot.joint_names, robot.limits.acceleration, strict=True)
    if names := [repr(name) for name, limit in limited if math.isinf(limit)]:
        warnings.append(
            f"no acceleration limit is given for {', '.join(names)}, so `cost: time` accelerates "
            "as hard as the torques allow. Give max_acceleration in a limits file."
        )
    return {
        "name": description.name,
        "root": description.root,
        "joints": [
            {"name": name, "type": description.joints[name].kind}
            | {key: _finite(values[index]) for key, values in columns.items()}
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
        "speed_near_stops": "Speed limits near the stops",
        "mimic": "Mimic joints",
        "locked": "Locked joints",
        "links": "Links",
        "groups": "Groups",
        "states": "Named states",
    }
    heading = f"{report['name']}: {report['mass']:.4g} kg, root link {report['root']}"
    parts = [printable(heading)]
    parts += [f"{title}\n{table(report[key])}" for key, title in titles.items() if report[key]]
    warnings = [f"warning: {printable(warning)}" for warning in report["warnings"]]
    return "\n\n".join([*parts, "\n".join(warnings) or "Nothing is wrong."])
