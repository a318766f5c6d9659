"""riem-planner replay"""

from typing import Any

import click

from riem_planner.cli.recordings import run_study, study_flags


@click.command(no_args_is_help=True)
@study_flags
@click.option(
    "--source",
    type=click.Choice(["commands", "reference", "effort"]),
    help="What drives Gazebo. Default: the first of these that the bag has.",
)
@click.option(
    "--horizon",
    metavar="SECONDS",
    default="0.5",
    show_default=True,
    help="How long torques act before Gazebo is put back on the recording.",
)
def replay(source: str | None, horizon: str, **flags: Any) -> None:
    """Run a bag's commands through Gazebo, and compare with the recording."""
    from riem_planner.analysis.motions import replay as replaying
    from riem_planner.inputs.values import positive

    run_study(replaying.replay, flags, source=source, horizon=positive(horizon, "--horizon"))
