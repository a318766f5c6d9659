"""riem-planner analyze"""

from pathlib import Path
from typing import Any

import click

from riem_planner.cli.flags import apply_flags, file_flag, replaced_parts
from riem_planner.cli.recordings import run_study, study_flags
from riem_planner.cli.terminal import warn


@click.command(no_args_is_help=True)
@study_flags
@click.option("--cost", metavar="NAME", help="The effort to compare. Default: covariant.")
@file_flag("--request", "A request, for its robot, its scene and its constraints.")
@file_flag("--scene", "Obstacles that the optimum has to avoid.")
@click.option("--clearance", metavar="METRES", help="The distance to keep from them.")
@click.option("--set", metavar="KEY=YAML", multiple=True, help="Any other key, such as keep.")
def analyze(request: str | None, **flags: Any) -> None:
    """Show what an arm did in a recording, and how far from optimal that was.

    BAG is a bag of ROS 2 or ROS 1, as a folder or one of its files, or a CSV log. No ROS is needed.
    """
    from riem_planner.analysis.motions import study
    from riem_planner.inputs.files import locate
    from riem_planner.inputs.values import mapping
    from riem_planner.model.keys import ROBOT_KEYWORDS
    from riem_planner.model.loading.moveit_config import MoveItConfig
    from riem_planner.request.files import RequestSplitter, map_files, read_request
    from riem_planner.request.input_files import request_files

    path = locate(request) if request else None
    stated, folder = (read_request(path), path.parent) if path else ({}, Path())
    robot_keys = ("urdf", "frames", *ROBOT_KEYWORDS)
    own = {key: flags.pop(key) for key in ("cost", "scene", "clearance", "set")}
    keys = apply_flags(stated, own | {key: flags[key] for key in robot_keys})
    warn(replaced_parts(stated, keys))
    inputs = [*filter(None, [path]), *request_files(keys, folder)]
    robot = RequestSplitter(folder).located(
        {k: keys.pop(k) for k in robot_keys if keys.get(k) is not None}
    )
    if stated.get("moveit_config") and "urdf" not in robot:  # as for plan, it names the URDF
        config = MoveItConfig(robot["moveit_config"])
        arguments = {
            **config.urdf_arguments(),
            **mapping(robot.get("xacro_args", {}), "xacro_args"),
        }
        robot |= {"urdf": config.urdf(), "xacro_args": arguments}
    if robot.keys() & {"locked", "frames"} and keys.get("units"):
        robot["units"] = keys["units"]
    keys = {key: value for key, value in keys.items() if key not in robot_keys}
    cost = keys.get("cost") or study.DEFAULT_COST
    conditions = map_files(keys, lambda name: locate(name, folder))
    run_study(study.analyze, flags, robot, inputs, cost=cost, request=conditions)
