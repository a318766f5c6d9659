"""riem-planner excite"""

from typing import Any

import click

from riem_planner.cli.flags import RequestCommand, file_flag, robot_flags
from riem_planner.cli.plan import write_plan


@click.command(cls=RequestCommand, no_args_is_help=True)
@click.argument("request_file", metavar="[REQUEST]", required=False)
@click.option("-o", "--output", metavar="PLAN", default="-", help="Default: standard output.")
@click.option("--rate", metavar="HZ", help="Write CSV, with this many samples a second.")
@click.option("--html", metavar="PAGE", help="Also write a page with an animation and plots.")
@click.option("--urdf", metavar="FILE", help="A URDF or xacro file, or a package:// URI.")
@robot_flags
@click.option("--start", metavar="VALUES", help="Where the motion begins and ends.")
@click.option("--duration", metavar="SECONDS", help="From 2 to 120. Default: 20.")
@file_flag("--scene", "All that is around the arm, the floor too.")
@click.option("--clearance", metavar="METRES", help="The distance to keep from obstacles.")
@click.option("--ignore", metavar="WHAT", multiple=True, help="friction or collisions.")
@click.option("--units", metavar="UNIT", help="radians (the default) or degrees.")
@click.option("--set", metavar="KEY=YAML", multiple=True, help="Such as velocity_scaling=0.5.")
def excite(
    request_file: str | None, output: str, rate: str | None, html: str | None, **flags: Any
) -> None:
    """Plan a safe motion from whose recording identify learns the most.

    REQUEST is a request with no goal, and flags override its keys or stand in for it, as for plan:

    \b
        riem-planner excite --urdf arm.urdf --start 0,0 --scene cell.yaml -o excite.json
    """
    import riem_planner

    write_plan(riem_planner.excite, request_file, flags, output, rate, html)
