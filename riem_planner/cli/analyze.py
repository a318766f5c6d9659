"""riem-planner analyze"""

from typing import Any

import click

from riem_planner.cli.flags import apply_flags
from riem_planner.cli.recordings import run_study, study_flags


@click.command(no_args_is_help=True)
@study_flags
@click.option("--cost", metavar="NAME", help="The effort to compare. Default: covariant.")
def analyze(cost: str | None, **flags: Any) -> None:
    """Show what an arm did in a bag, and how far from optimal that was.

    BAG is a rosbag2 folder or one of its files, in MCAP or SQLite. No ROS is needed.
    """
    from riem_planner.analysis.motions import study

    run_study(study.analyze, flags, **apply_flags({}, {"cost": cost}))
