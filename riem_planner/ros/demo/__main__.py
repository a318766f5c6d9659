"""The command line of ./run demo."""

import json
import sys
import tempfile
from pathlib import Path

import click

from riem_planner.errors import PlannerError
from riem_planner.ros.loopback import confine

OUTPUTS = ("bag", "report.html", "summary.json")


@click.command(context_settings={"help_option_names": ["-h", "--help"]})
@click.option(
    "-o",
    "--output",
    type=click.Path(file_okay=False, path_type=Path),
    default="demo_output",
    show_default=True,
    help="Where report.html, bag/ and summary.json go. An earlier demo's are replaced.",
)
@click.option("--arm", is_flag=True, help="Pick and place with the 6-joint arm instead.")
@click.option("--pendubot", is_flag=True, help="Swing up and balance with no motor on the elbow.")
def main(output: Path, arm: bool, pendubot: bool) -> None:
    """Swing the double pendulum up in Gazebo, over ROS 2, and print the summary."""
    if arm and pendubot:
        raise click.UsageError("--arm and --pendubot are two demos. Choose one.")
    if not _holds_a_demo(output) and (taken := [n for n in OUTPUTS if (output / n).exists()]):
        raise click.UsageError(
            f"{output} has {', '.join(taken)} from something else. Choose another --output."
        )
    try:
        output.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(prefix=".demo-", dir=output)
    except OSError as error:
        raise click.UsageError(f"cannot write to {output}: {error.strerror}.") from None
    with scratch as name:
        confine()
        # Only now: see confine.
        from riem_planner.ros.demo.pendubot import swing_pendubot
        from riem_planner.ros.demo.pick_and_place import pick_and_place
        from riem_planner.ros.demo.swing_up import swing_up

        demo = pick_and_place if arm else swing_pendubot if pendubot else swing_up
        try:
            summary = demo(Path(name))
        except PlannerError as error:
            raise click.ClickException(str(error)) from None
        if (output / "bag").exists():
            (output / "bag").rename(Path(name, "earlier"))
        for part in reversed(OUTPUTS):
            Path(name, part).replace(output / part)
    print(json.dumps(summary, indent=2))
    print(f"Open {(output / 'report.html').resolve()}", file=sys.stderr)


def _holds_a_demo(folder: Path) -> bool:
    try:
        return "quintic_cost" in (folder / "summary.json").read_text(errors="replace")
    except OSError:
        return False


if __name__ == "__main__":
    main(prog_name="./run demo")
