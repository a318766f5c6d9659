"""What analyze, identify and replay share: their flags, reading a bag, and their outputs."""

import json
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import click

from riem_planner.cli.flags import apply_flags, assignments, robot_flags
from riem_planner.cli.output import Outputs, print_result
from riem_planner.cli.terminal import printable, progress, warn
from riem_planner.errors import PlannerError

if TYPE_CHECKING:
    from riem_planner.analysis.bags.recording import Recording
    from riem_planner.analysis.motions.study import Study

_Command = Callable[..., Any]


def recording_flags(command: _Command) -> _Command:
    """Add the flags that say how a bag is read."""
    for option in (
        click.option("--json", "as_json", is_flag=True, help="Write JSON instead of a summary."),
        click.option("--smoothing", metavar="SECONDS", help="Default: chosen by the noise."),
        click.option(
            "--torque-constants",
            metavar="VALUES",
            help="Torque per unit of effort: one value, JOINT=VALUE,... or fit.",
        ),
        click.option("--topic", metavar="NAME", help="The joint states. Default: found."),
        robot_flags,
        click.option("--urdf", metavar="FILE", help="Default: the bag's /robot_description."),
    ):
        command = option(command)
    return command


def study_flags(command: _Command) -> _Command:
    """Add the bag and the flags of analyze and replay."""
    for option in (
        recording_flags,
        click.option(
            "--motions",
            type=click.IntRange(0),
            default=10,
            show_default=True,
            help="How many motions to compare and plot, spread evenly.",
        ),
        click.option("--csv", metavar="FILE", help="Write a row of figures per motion."),
        click.option("-o", "--output", metavar="PAGE", help="Write the report, as one HTML file."),
        click.argument("bag"),
    ):
        command = option(command)
    return command


class Session(Outputs):
    """Holds a command's bags and output files.

    `robot` has the keys that describe the robot, if they are not just those of the flags. `inputs`
    are further files that no output may replace.
    """

    def __init__(
        self,
        bags: Sequence[str],
        flags: dict[str, Any],
        robot: dict[str, Any] | None = None,
        inputs: Sequence[Path] = (),
    ) -> None:
        from riem_planner.analysis.bags.storage import Bag
        from riem_planner.inputs.files import locate
        from riem_planner.inputs.values import blaming, positive
        from riem_planner.model.keys import ROBOT_KEYWORDS
        from riem_planner.request.files import FILE_KEYS

        self._topic, self._urdf = flags["topic"], flags["urdf"] and locate(flags["urdf"])
        self._keywords = apply_flags({}, {key: flags[key] for key in (*ROBOT_KEYWORDS, "frames")})
        if robot is not None:
            self._keywords = dict(robot)
            self._urdf = self._keywords.pop("urdf", None)
        given, self.constants = flags["smoothing"], flags["torque_constants"]
        self.smoothing = None if given is None else positive(given, "--smoothing", 10.0)
        if self.constants and "=" in self.constants:
            with blaming("--torque-constants"):
                self.constants = assignments(self.constants.split(","))
        sources = [Bag(name) for name in bags]
        inputs = [*inputs, *(locate(flags[key]) for key in FILE_KEYS if flags[key])]
        super().__init__([*inputs, *(file for bag in sources for file in bag.files)])
        folders = {bag.path if bag.path.is_dir() else bag.path.parent for bag in sources}
        self._bags = {bag.path.resolve() for bag in sources}
        self._bags |= {f.resolve() for f in folders if (f / "metadata.yaml").exists()}

    def output(self, name: str | None) -> TextIO | None:
        if name and name != "-" and Path(os.path.realpath(name)).parent in self._bags:
            raise PlannerError(f"{name} is inside the bag, where nothing is written. Go beside it.")
        return super().output(name)

    def read(self, bag: str) -> "Recording":
        from riem_planner.analysis.bags.recording import open_recording
        from riem_planner.request.input_files import robot_files

        with progress("reading") as done:
            opened = open_recording(bag, self._urdf or None, self._keywords, self._topic, done)
            recording = self.enter_context(opened)
        self.protect(robot_files(recording.robot.description))
        return recording


def run_study(
    make: Callable[..., "Study"],
    flags: dict[str, Any],
    robot: dict[str, Any] | None = None,
    inputs: Sequence[Path] = (),
    **options: Any,
) -> None:
    """Study a bag, write the files, and print the result. `Session` explains two arguments."""
    from riem_planner.analysis.motions.summary import verdict, write_table

    with Session([flags["bag"]], flags, robot, inputs) as session:
        page, table = session.output(flags["output"]), session.output(flags["csv"])
        recording = session.read(flags["bag"])
        options |= {"smoothing": session.smoothing, "torque_constants": session.constants}
        with progress("studying") as done:
            study = make(recording, most=flags["motions"], progress=done, **options)
        if page is not None:
            from riem_planner.pages.report import report_html

            page.write(report_html(study))
        if table is not None:
            write_table(study, table)
    result, (sentence, findings) = study.result, verdict(study)
    count = len(result["motions"])
    lines = [
        f"{result['robot']}: {sentence}",
        f"  {count} {'motion' if count == 1 else 'motions'} in {result['duration']:.4g} s, "
        f"{result['samples']} samples of {result['topics']['joint_states']}",
    ]
    for finding in findings:
        note = f"  ({finding.note})" if finding.note else ""
        lines.append(f"  {finding.label + ':':<22}{finding.value}{note}")
    answer(result | {"verdict": sentence}, lines, flags["as_json"])


def answer(result: dict[str, Any], lines: list[str], as_json: bool) -> None:
    """Print the warnings, and the result as JSON or in these lines."""
    warn(result["warnings"])
    text = "\n".join(map(printable, lines))
    print_result(json.dumps(result, indent=2, allow_nan=False) if as_json else text)
