"""riem-planner view"""

import ipaddress
import os
import sys
from contextlib import suppress
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from riem_planner.cli.output import open_output, print_result
from riem_planner.cli.terminal import printable, warn
from riem_planner.errors import PlannerError
from riem_planner.inputs.sources import Sources, refuse_overwriting

if TYPE_CHECKING:
    from riem_planner.model.description import Description


@click.command(no_args_is_help=True)
@click.argument("request_file", metavar="REQUEST")
@click.option("-o", "--output", metavar="FILE", help="Where to save. Default: NAME.edited.yaml.")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option(
    "--port", type=click.IntRange(0, 64000), default=8080, help="Default: 8080, or the next free."
)
@click.option("--no-browser", is_flag=True, help="Only print the address.")
def view(request_file: str, output: str | None, host: str, port: int, no_browser: bool) -> None:
    """Show a request and its motion in a browser, and plan again as you drag things.

    REQUEST is a YAML or JSON file, or - for standard input. It is never changed: edits are saved
    to another file. Ctrl-C ends the viewer.
    """
    from riem_planner.pages.scenery.stage import open_server
    from riem_planner.pages.viewer.session import ViewerSession

    file = RequestFile(request_file, output)
    session = ViewerSession(file.request, file.path.parent, file.save, file.caveat)
    portrait = session.attempt.portrait
    file.protect(session.attempt.task.robot.description)
    warn(portrait.warnings)
    click.echo(printable(f"{portrait.headline}. {portrait.detail}"), err=True)
    with open_server(host, port) as server, suppress(KeyboardInterrupt):
        session.open(server, file.path.name)
        address = f"http://{f'[{host}]' if ':' in host else host}:{server.get_port()}"
        if not _is_loopback(host):
            warn([f"anyone who can reach {address} can see the cell, edit it and save it."])
        print_result(address)
        click.echo("Open that address in a browser. Ctrl-C ends the viewer.", err=True)
        if not no_browser and {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys():
            click.launch(address)
        session.run()
    if session.has_unsaved_edits:
        warn(["the last edits were not saved."])


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


class RequestFile:
    """The request that is viewed, and the file that its edits are saved to."""

    def __init__(self, name: str, output: str | None) -> None:
        from riem_planner.inputs.files import MAX_FILE_BYTES, decode, locate, read_text
        from riem_planner.inputs.values import blaming
        from riem_planner.request.files import parse_request

        if output == "-":
            raise PlannerError("standard output takes the viewer's address. Name a file.")
        self._output, self._source = output, Sources()
        if name in ("-", "/dev/stdin"):
            self.path, self._read_from = Path("request.yaml"), Path("/dev/stdin")
            self._text = decode(sys.stdin.buffer.read(MAX_FILE_BYTES + 1))
            self.request = parse_request(self._text)
            return
        self.path = self._read_from = locate(name)
        self._source.add(self.path)
        with blaming(self.path):
            self._text = read_text(self.path)
            self.request = parse_request(self._text)

    def caveat(self) -> str:
        """Say so if the file is no longer the request that is viewed."""
        if not self._source.changed():
            return ""
        return (
            f"{self.path.name} has changed since it was read. Restart the viewer to take that in."
        )

    def protect(self, robot: "Description") -> None:
        """Refuse an output that is one of the inputs or cannot be written, before any edit."""
        from riem_planner.request.input_files import request_files, robot_files

        if self._output is not None:
            others = request_files(self.request, self.path.parent)
            refuse_overwriting(self._output, chain([self._read_from], robot_files(robot), others))
            if not Path(self._output).parent.is_dir() or os.path.isdir(self._output):
                raise PlannerError(
                    f"cannot write {self._output}: name a file in a folder that exists."
                )
            if not os.access(Path(self._output).resolve().parent, os.W_OK):
                raise PlannerError(f"cannot write {self._output}: its folder is read-only.")
        elif not os.access(self._free_name().parent, os.W_OK):
            warn(["edits cannot be saved, since the folder is read-only. Name a file with -o."])

    def save(self, edited: dict[str, Any]) -> str:
        """Write an edited request whole or not at all, and say so in a sentence."""
        from riem_planner.pages.viewer.paths import rebased
        from riem_planner.pages.viewer.saving import request_text

        target = Path(self._output or self._free_name())
        moved = rebased(edited, self.path.parent, target.parent)
        text, notes = request_text(self._text, moved, target.suffix.lower() == ".json")
        with open_output(str(target)) as stream:
            stream.write(text)
        self._output = str(target)
        if self._source.changed():
            notes.append(f"It lacks the changes made to {self.path.name} since that was read.")
        click.echo(printable(sentence := " ".join([f"Saved as {target}.", *notes])), err=True)
        return sentence

    def _free_name(self) -> Path:
        """Beside the request, or here if that is read-only; and not that of an earlier file."""
        path = self.path if os.access(self.path.parent, os.W_OK) else Path(self.path.name)
        endings = (f".edited{number if number > 1 else ''}" for number in count(1))
        names = (path.with_stem(path.stem + ending) for ending in endings)
        return next(name for name in names if not os.path.lexists(name))
