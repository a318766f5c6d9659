"""riem-planner schema"""

import json

import click

from riem_planner.cli.output import open_output


@click.command()
@click.option("-o", "--output", metavar="FILE", default="-", help="Default: standard output.")
def schema(output: str) -> None:
    """Write the JSON Schema of a request, for editors.

    With it, an editor completes a request's keys, explains them, and marks those that are misspelt.
    In a YAML file, name it on the first line:

    \b
        # yaml-language-server: $schema=request.schema.json
    """
    from riem_planner.request.json_schema import request_schema

    with open_output(output) as stream:
        stream.write(json.dumps(request_schema(), indent=2) + "\n")
