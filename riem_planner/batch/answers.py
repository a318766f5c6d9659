"""What a worker does with one line."""

import logging
import threading
from collections.abc import Iterable
from contextlib import suppress
from importlib import import_module
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import riem_planner
from riem_planner.batch.request_lines import MAX_LINE_LENGTH, Line
from riem_planner.errors import PlannerError, Status
from riem_planner.inputs.sources import noting_sources, refuse_overwriting
from riem_planner.inputs.values import mapping
from riem_planner.inputs.yaml_text import parse_json_line
from riem_planner.request.files import RequestSplitter
from riem_planner.request.input_files import request_files, robot_files
from riem_planner.results import records

_THREAD = threading.local()


class Origin(NamedTuple):
    """What a worker has to know of the batch that a line comes from."""

    folder: Path
    """Where its relative paths start."""
    token: str
    """Differs from batch to batch, so that a worker's robots do not outlive theirs."""
    output: Path | None = None
    """The file that its results will replace."""


class Answer(NamedTuple):
    """What became of one line."""

    line: int
    status: Status
    message: str
    record: str
    overwrites: bool = False
    """Whether the output is one of this line's inputs, which ends the batch."""


def load_planner() -> None:
    """Import the planner, which is most of a worker's start-up, but compile nothing."""
    import_module("riem_planner.planner")


def get_ready() -> None:
    """Compile or load the kernels. That this returns also shows that a worker can plan."""
    from riem_planner.planning.warm_up import warm_up

    warm_up()


def answer(origin: Origin, line: Line) -> Answer:
    """Plan one line, and give its plan or the reason why there is none. It raises nothing."""
    inputs: list[Iterable[Path]] = []
    with noting_sources() as read:
        result = _planned(origin, line, inputs)
    if origin.output is not None:
        try:
            refuse_overwriting(origin.output, chain(read, *inputs))
        except RecursionError:  # the line is nested too deeply to name any file
            pass
        except PlannerError as error:
            return refusal(line, error)._replace(overwrites=True)
    return result


def _planned(origin: Origin, line: Line, inputs: list[Iterable[Path]]) -> Answer:
    """Plan a line, and add to `inputs` the files that it turns out to depend on."""
    try:
        request = _parse(line)
        inputs.append(request_files(request, origin.folder))
        name = records.identifier(request)
        if line.fault:
            raise PlannerError(line.fault)
        robot, keywords = _splitter(origin).split(request)
        inputs.append(robot_files(robot.description))
        plan = riem_planner.plan(robot, **keywords).to_dict()
        record = records.success(name, plan, request_digest=line.digest)
        return Answer(line.number, Status.OK, "", record)
    except PlannerError as error:
        return refusal(line, error)
    except Exception as defect:  # one request must not cost the rest of the batch
        logging.getLogger(__name__).exception("line %d hit a defect in the planner", line.number)
        message = f"a defect in the planner: {defect!r}"
        return refusal(line, PlannerError(message, Status.NOT_CONVERGED))


def refusal(line: Line, error: PlannerError) -> Answer:
    """The answer for a line with no plan. Without an id, its record names the line."""
    name = None
    with suppress(Exception):
        name = records.identifier(_parse(line))
    located = PlannerError(f"line {line.number}: {error}", error.status) if name is None else error
    record = records.failure(name, located, request_digest=line.digest)
    return Answer(line.number, error.status, str(error), record)


def _parse(line: Line) -> Any:
    if len(line.text) > MAX_LINE_LENGTH:
        raise PlannerError(f"the line is longer than {MAX_LINE_LENGTH} characters.")
    return mapping(parse_json_line(line.text), "a request")


def _splitter(origin: Origin) -> RequestSplitter:
    if getattr(_THREAD, "origin", None) != origin:
        _THREAD.splitter, _THREAD.origin = RequestSplitter(origin.folder), origin
    return _THREAD.splitter
