"""riem-planner plan"""

import gc
import os
import sys
from collections.abc import Callable
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import click

from riem_planner.cli.flags import (
    RequestCommand,
    apply_flags,
    file_flag,
    replaced_parts,
    robot_flags,
)
from riem_planner.cli.output import open_output
from riem_planner.cli.page_file import PageFile
from riem_planner.cli.terminal import warn
from riem_planner.errors import PlannerError, Status
from riem_planner.inputs.sources import refuse_overwriting
from riem_planner.results import records

if TYPE_CHECKING:
    from riem_planner.results.trajectory import Trajectory

_HIGHEST_RATE = 100_000


@click.command(cls=RequestCommand, no_args_is_help=True)
@click.argument("request_file", metavar="[REQUEST]", required=False)
@click.option("-o", "--output", metavar="PLAN", default="-", help="Default: standard output.")
@click.option("--rate", metavar="HZ", help="Write CSV, with this many samples a second.")
@click.option("--html", metavar="PAGE", help="Also write a page with a 3D view and plots.")
@click.option("--sensitivities", is_flag=True, help="Add the cost's derivatives, and advice.")
@click.option("--urdf", metavar="FILE", help="A URDF or xacro file, or a package:// URI.")
@robot_flags
@click.option("--start", metavar="VALUES", help="0,1.5 or JOINT=VALUE,... or an SRDF state.")
@click.option("--goal", metavar="VALUES", help="The same, or '{frame: F, position: [X, Y, Z]}'.")
@click.option("--via", metavar="VALUES", multiple=True, help="A point to pass. Repeatable.")
@click.option("--duration", metavar="SECONDS", help="Default: the planner chooses.")
@click.option("--cost", metavar="NAME", help="A cost, or NAME=WEIGHT,...")
@file_flag("--scene", "Obstacles, such as a MoveIt planning scene.")
@click.option("--clearance", metavar="METRES", help="The distance to keep from obstacles.")
@click.option("--ignore", metavar="WHAT", multiple=True, help="limits, friction or collisions.")
@click.option("--units", metavar="UNIT", help="radians (the default) or degrees.")
@click.option("--set", metavar="KEY=YAML", multiple=True, help="Any other key of a request.")
def plan(
    request_file: str | None,
    output: str,
    rate: str | None,
    html: str | None,
    sensitivities: bool,
    **flags: Any,
) -> None:
    """Plan one motion, and write it as JSON, or with --rate as CSV.

    REQUEST is a YAML or JSON file, or - for standard input. Flags override its keys, or stand in
    for it:

    \b
        riem-planner plan --urdf arm.urdf --start 0,0 --goal 1,-0.5
    """
    gc.disable()  # importing makes very many objects that stay, so the collector would find nothing
    try:
        from riem_planner.planner import plan as planner
    finally:
        gc.freeze()
        gc.enable()
    write_plan(planner, request_file, flags, output, rate, html, sensitivities)


def write_plan(
    planner: Callable[..., "Trajectory"],
    request_file: str | None,
    flags: dict[str, Any],
    output: str,
    rate: str | None,
    html: str | None,
    sensitivities: bool = False,
) -> None:
    """Read a request, give it to `planner`, and write the motion or the refusal."""
    from riem_planner.request.files import RequestSplitter
    from riem_planner.request.input_files import request_files, robot_files
    from riem_planner.results.export import write_samples

    hertz = _rate(rate, output)
    stated, path = _read(request_file)
    folder = path.parent if path else Path()
    request = apply_flags(stated, flags)
    name = records.identifier(request)
    robot, keywords = RequestSplitter(folder).split(request)
    for target in (output, html):
        if target not in (None, "-"):
            own = [path or "/dev/stdin"] if request_file else []
            files = chain(own, robot_files(robot.description), request_files(request, folder))
            refuse_overwriting(str(target), files)
    if html is not None and (html == output or os.path.realpath(html) == os.path.realpath(output)):
        raise PlannerError("the plan and its page cannot go to the same place. Give each a file.")

    def planned(stream: TextIO) -> tuple["Trajectory", dict[str, Any]]:
        warn(robot.warnings)
        trajectory = planner(robot, **keywords)
        record = trajectory.to_dict()
        record["warnings"] += replaced_parts(stated, request)
        if sensitivities:
            _add_sensitivities(record, trajectory)
        warn(warning for warning in record["warnings"] if warning not in robot.warnings)
        if hertz is None:
            stream.write(records.success(name, record))
        else:
            write_samples(trajectory, hertz, stream)
        return trajectory, record

    with PageFile(html) as page, ExitStack() as plan_file:
        stream = plan_file.enter_context(open_output(output))
        try:
            trajectory, record = planned(stream)
        except PlannerError as error:
            if error.status is Status.INVALID_INPUT:
                raise
            if hertz is None:  # a table cannot hold a refusal
                stream.write(records.failure(name, error))
                plan_file.close()
            page.show_refusal(robot, keywords, error)
            raise
        plan_file.close()  # so a page that fails does not cost the plan
        click.echo(
            f"ok: {trajectory.duration:.4g} s of motion, cost {trajectory.cost:.6g}, "
            f"planned in {1e3 * trajectory.solve_time:.1f} ms",
            err=True,
        )
        for line in record.get("advice", ()):
            click.echo(line, err=True)
        page.show_plan(trajectory, record)


def _rate(text: str | None, output: str) -> float | None:
    """Read --rate, and object to an output whose name promises the other format."""
    from riem_planner.inputs.values import positive

    suffix = Path(output).suffix.lower()
    if text is None:
        if suffix == ".csv":
            warn([f"{output} is written as JSON. For CSV add the rate, such as --rate 500."])
        return None
    if suffix == ".json":
        raise PlannerError(f"--rate writes CSV, and {output} is named as JSON. Name a .csv file.")
    return positive(text.lower().removesuffix("hz"), "--rate", _HIGHEST_RATE)


def _add_sensitivities(record: dict[str, Any], trajectory: "Trajectory") -> None:
    try:
        found, advice = trajectory.sensitivities(), trajectory.advice()
    except PlannerError as error:
        record["warnings"].append(f"there are no sensitivities: {error}")
    else:
        record |= {"sensitivities": [item._asdict() for item in found], "advice": advice}


def _read(name: str | None) -> tuple[dict[str, Any], Path | None]:
    from riem_planner.inputs.files import MAX_FILE_BYTES, decode, locate
    from riem_planner.request.files import parse_request, read_request

    if name is None:
        return {}, None
    if name == "-":
        return parse_request(decode(sys.stdin.buffer.read(MAX_FILE_BYTES + 1))), None
    path = locate(name)
    return read_request(path), path
