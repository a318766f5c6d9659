"""riem-planner simulate, and what it shares with optimize."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TextIO, TypeVar

import click

from riem_planner.cli.flags import assignments
from riem_planner.cli.output import Outputs, print_result
from riem_planner.cli.terminal import progress, warn

if TYPE_CHECKING:
    from riem_planner.arrays import Array
    from riem_planner.mechanisms import Mechanism, Optimum, Simulation

_Function = TypeVar("_Function", bound=Callable[..., Any])
RESULT_FORMAT = 1


def mechanism_flags(command: _Function) -> _Function:
    """Add the file and the flags of both commands."""
    options = [
        click.argument("file", metavar="MECHANISM"),
        click.option("-o", "--output", metavar="PAGE", help="Write a page with an animation."),
        click.option("--csv", metavar="FILE", help="Write every step's motion and forces."),
        click.option("--set", metavar="NAME=VALUE", multiple=True, help="A parameter. Repeatable."),
        click.option("--duration", metavar="SECONDS", help="Default: the file's."),
        click.option("--step", metavar="SECONDS", help="Default: the file's."),
    ]
    for option in reversed(options):
        command = option(command)
    return command


@dataclass
class MechanismRun:
    """A loaded mechanism, the keywords for its run, and where the results go."""

    mechanism: "Mechanism"
    keywords: dict[str, Any]
    page: TextIO | None
    table: TextIO | None
    result: dict[str, Any] | None = None

    def report(
        self, run: "Simulation", gradients: "Array | None", optimum: "Optimum | None" = None
    ) -> None:
        warn(run.warnings)
        warnings = [*self.mechanism.warnings, *run.warnings]
        self.result = {
            "format": RESULT_FORMAT,
            "duration": float(run.times[-1]),
            "step": run.step,
            "parameters": run.parameters,
            "objectives": run.objectives,
            "accuracy": {
                key: getattr(run.accuracy, key) for key in ("positions", "objectives", "step")
            },
            "warnings": list(warnings),
        }
        if gradients is not None:
            rows = (dict(zip(run.parameters, row, strict=True)) for row in gradients.tolist())
            self.result["gradients"] = dict(zip(run.objectives, rows, strict=True))
        if optimum is not None:
            self.result |= {key: getattr(optimum, key) for key in ("converged", "message", "costs")}
            warnings += [] if optimum.converged else [optimum.message]
        if self.page is not None:
            from riem_planner.pages.mechanism import page

            self.page.write(page(self.mechanism, run, warnings, gradients, optimum))
        if self.table is not None:
            from riem_planner.mechanisms.table import write_table

            write_table(run, self.table)


@contextmanager
def open_job(flags: dict[str, Any]) -> Iterator[MechanismRun]:
    """Load the mechanism and open the outputs; afterwards, print the result."""
    from riem_planner.inputs.values import blaming
    from riem_planner.mechanisms import Mechanism
    from riem_planner.request.input_files import robot_files

    mechanism = Mechanism.from_file(flags["file"])
    with blaming("--set"):
        keywords = {"parameters": assignments(flags["set"])}
    keywords |= {key: flags[key] for key in ("duration", "step")}
    with Outputs([*mechanism.files, *robot_files(mechanism._description)]) as files:
        page, table = files.output(flags["output"]), files.output(flags["csv"])
        warn(mechanism.warnings)
        yield (job := MechanismRun(mechanism, keywords, page, table))
    print_result(json.dumps(job.result, indent=2, allow_nan=False))


@click.command(no_args_is_help=True)
@mechanism_flags
@click.option("--gradients", is_flag=True, help="Differentiate each objective by each parameter.")
def simulate(gradients: bool, **flags: Any) -> None:
    """Simulate a mechanism with closed chains.

    MECHANISM is a YAML file that adds closures, springs and actuators to a URDF. The objectives
    are printed as JSON.
    """
    from riem_planner import mechanisms

    with open_job(flags) as job:
        with progress("simulating") as done:
            run = mechanisms.simulate(job.mechanism, progress=done, **job.keywords)
        job.report(run, run.gradients() if gradients else None)
