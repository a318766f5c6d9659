"""riem-planner check"""

import json
from typing import TYPE_CHECKING, Any

import click

from riem_planner.cli.output import print_result
from riem_planner.cli.terminal import printable, warn

if TYPE_CHECKING:
    from riem_planner.checking.report import CheckReport


@click.command(no_args_is_help=True)
@click.argument("trajectory")
@click.argument("request_file", metavar="REQUEST")
@click.option(
    "--curve",
    type=click.Choice(["splines", "set-points"]),
    help="What lies between the points. Default: set points for dense CSV or bare positions.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
def check(trajectory: str, request_file: str, curve: Any, as_json: bool) -> None:
    """Check any planner's trajectory against a request: limits, scene, paths and steps.

    TRAJECTORY is a plan file, a JointTrajectory as YAML, or CSV with a header that names the time
    and the joints. REQUEST needs no start and no goal.

    Exit status: 0 safe, 1 not safe, 2 bad input, 3 no fault found but too coarse to vouch for.
    """
    from riem_planner.checking import checker
    from riem_planner.inputs.files import locate
    from riem_planner.inputs.values import blaming
    from riem_planner.request.files import RequestSplitter, read_request

    path = locate(request_file)
    request = read_request(path)
    absent = {"start": "free"} if request.get("start") is None else {}
    with blaming(path):
        robot, keywords = RequestSplitter(path.parent).split(request | absent)
    keywords = {key: value for key, value in keywords.items() if key not in absent}
    report = checker.check(robot, trajectory, curve=curve, **keywords)
    warn(report.warnings)
    print_result(json.dumps(report.to_dict(), allow_nan=False) if as_json else _text(report))
    if not report.safe:
        raise click.exceptions.Exit(1 if report.faults else 3)


def _text(report: "CheckReport") -> str:
    count = len(report.faults)
    verdict = "safe" if report.safe else "undecided: no fault was found, but one may be hidden"
    lines = [f"not safe: {count} fault{'s' * (count > 1)}" if count else verdict]
    lines += [f"  {fault.kind}: {fault.message}." for fault in report.faults]
    lines += [f"  undecided: {line}" if count else f"  {line}" for line in report.undecided]
    lines.append(f"checked: {report.curve}.")
    if report.unchecked:
        lines += ["not checked:", *(f"  {line}" for line in report.unchecked)]
    return "\n".join(map(printable, lines))
