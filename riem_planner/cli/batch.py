"""riem-planner batch"""

from contextlib import nullcontext

import click

import riem_planner
from riem_planner.cli.output import open_output
from riem_planner.errors import Status


@click.command(no_args_is_help=True)
@click.argument("requests")
@click.option("-o", "--output", metavar="PLANS", default="-", help="Default: standard output.")
@click.option("-j", "--jobs", type=click.IntRange(1), help="Workers. Default: one per core.")
@click.option("--scheduler", metavar="ADDRESS", help="Plan on this Dask cluster: tcp://HOST:PORT.")
@click.pass_context
def batch(
    context: click.Context, requests: str, output: str, jobs: int | None, scheduler: str | None
) -> None:
    """Plan many motions, from one JSON request per line.

    REQUESTS is a file, or - for standard input. Each request gives one line of JSON, in the same
    order, failures included. The exit status is 1 if any request has no plan.

    After an interruption, the same command resumes from PLANS.partial.
    """
    with open_output("-") if output == "-" else nullcontext(output) as target:
        statuses = riem_planner.plan_batch(requests, target, jobs=jobs, executor=scheduler)
    click.echo(", ".join(f"{count} {status}" for status, count in statuses.most_common()), err=True)
    context.exit(int(statuses[Status.OK] < statuses.total()))
