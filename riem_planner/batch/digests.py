"""What ties a result to its request, so that a batch resumes only onto results of its own."""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path

from riem_planner.batch.request_lines import Line
from riem_planner.errors import PlannerError
from riem_planner.inputs.files import locate
from riem_planner.inputs.sources import refuse_overwriting, version
from riem_planner.model.loading.moveit_config import MoveItConfig
from riem_planner.request.files import FILE_KEYS, map_files


class Digests:
    """Hashes each line together with the contents of the files that it names."""

    def __init__(self, folder: Path, output: Path | None) -> None:
        self._folder, self._output = folder, output

    def sign(self, line: Line) -> Line:
        """The line with its digest."""
        digest = hashlib.sha256(line.text.encode(errors="surrogatepass"))
        for name in _named_files(line.text, self._folder):
            digest.update(self._content(name))
        return line._replace(digest=digest.hexdigest()[:16])

    def protect(self, path: Path) -> None:
        """Refuse an input that the results would replace."""
        if self._output is not None:
            refuse_overwriting(self._output, [path])
            refuse_overwriting(f"{os.path.realpath(self._output)}.partial", [path])

    def _content(self, name: str) -> bytes:
        """The hash of a file as it is now."""
        try:
            path = locate(name, self._folder)
        except (PlannerError, ValueError):
            return b"absent"  # the worker says so, in the request's record
        self.protect(path)
        return version(path) or b"unreadable"


def _named_files(text: str, folder: Path) -> list[str]:
    names = []
    with suppress(ValueError, RecursionError):
        if isinstance(request := json.loads(text), dict):
            names += [request.get(key) for key in FILE_KEYS]
            map_files(request, names.append)
            names += _configuration_files(request.get("moveit_config"), folder)
    return [name for name in names if isinstance(name, str)]


def _configuration_files(name: object, folder: Path) -> list[str]:
    """Those of a MoveIt configuration. What is wrong with it is for the worker to say."""
    files = []
    with suppress(PlannerError):
        config = MoveItConfig(name, folder)
        files += config.files()
        files.append(config.urdf())
        files += filter(None, [config.limits(str(files[-1]))])
    return [str(path.absolute()) for path in files]
