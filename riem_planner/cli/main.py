"""The entry point, and the exit statuses."""

import atexit
import gc
import logging
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import click

from riem_planner.cli.analyze import analyze
from riem_planner.cli.batch import batch
from riem_planner.cli.check import check
from riem_planner.cli.excite import excite
from riem_planner.cli.identify import identify
from riem_planner.cli.inspection import inspect
from riem_planner.cli.optimize import optimize
from riem_planner.cli.plan import plan
from riem_planner.cli.replay import replay
from riem_planner.cli.schema import schema
from riem_planner.cli.simulate import simulate
from riem_planner.cli.view import view
from riem_planner.errors import PlannerError, Status

INTERRUPTED = 130


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except PlannerError as error:
            bad_input = error.status is Status.INVALID_INPUT
            outcome = "no plan" if ctx.invoked_subcommand == "plan" else "failed"
            click.echo(
                f"{'error' if bad_input else f'{outcome} ({error.status})'}: {error}", err=True
            )
            ctx.exit(2 if bad_input else 1)
        except ModuleNotFoundError as error:  # rosdep does not install those that read bags
            missing = str(error.name).partition(".")[0]
            click.echo(
                f"error: {ctx.invoked_subcommand} needs the Python package {missing}, which is not "
                "installed. See docs/install.md.",
                err=True,
            )
            ctx.exit(2)
        except KeyboardInterrupt:
            click.echo("interrupted", err=True)
            ctx.exit(INTERRUPTED)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
def commands() -> None:
    """Plan optimal motions for robot arms.

    Results go to standard output, and all else to standard error.
    Exit status: 0 done, 1 no plan or not safe, 2 bad input.
    """


for _command in (
    plan,
    view,
    check,
    batch,
    inspect,
    schema,
    analyze,
    excite,
    identify,
    replay,
    simulate,
    optimize,
):
    commands.add_command(_command)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command, and exit."""
    # Or the collector walks Numba's and SciPy's objects again and again as they load, and at exit.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    logging.basicConfig(format="%(message)s")
    logging.getLogger("riem_planner").setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        commands.main(arguments, prog_name="riem-planner")
    except OSError as error:  # such as a full disk under the temporary files, or under --help
        place = f" ({error.filename})" if error.filename else ""
        with suppress(OSError):
            click.echo(f"error: {error.strerror or error}{place}.", err=True)
        sys.exit(2)
    finally:
        _drop_unwritten_output()


def _drop_unwritten_output() -> None:
    """After a failed write, keep Python from trying again at exit and changing the exit status."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
