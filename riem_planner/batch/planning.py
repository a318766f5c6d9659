"""plan_batch(): from a stream of requests to a stream of results."""

import json
import os
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Executor
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, TextIO

from tqdm import tqdm

from riem_planner.batch.digests import Digests
from riem_planner.batch.dispatch import Dispatcher
from riem_planner.batch.executors import open_executor
from riem_planner.batch.request_lines import Line, count_requests, numbered_lines, numbered_requests
from riem_planner.batch.result_file import ResultFile
from riem_planner.errors import PlannerError, Status
from riem_planner.inputs.files import FileName, locate

Output = FileName | TextIO | Callable[[dict[str, Any]], object]


def plan_batch(
    requests: FileName | Iterable[Mapping[str, Any] | str],
    output: Output,
    *,
    jobs: int | None = None,
    executor: Executor | str | None = None,
    progress: bool = True,
) -> Counter[Status]:
    """Plan every request, in constant memory, and count the statuses.

    Each request gives one record, in order, failures included: see docs/batch.md.

    Args:
        requests: A file with one JSON request per line, "-" for standard input, or any iterable
            of mappings or of such lines.
        output: A file's name, a text stream, or a function that takes each record. A file
            appears when it is complete, and the same call resumes it after an interruption.
        jobs: The number of workers. The default is one per core, or the Dask cluster's threads.
        executor: Where to plan, in place of processes of the batch's own: an executor, which is
            left running, or a Dask scheduler's address.
        progress: Whether to show a bar and each failure on standard error.

    Raises:
        PlannerError: If the batch as a whole cannot go on, never for a single request.
    """
    path, source = _open_requests(requests)
    folder = Path(os.path.abspath(path.parent if path else ""))
    file = Path(output).absolute() if isinstance(output, (str, os.PathLike)) else None
    digests = Digests(folder, file)
    if path or (isinstance(requests, str) and requests == "-"):
        digests.protect(path or Path("/dev/stdin"))
    statuses: Counter[Status] = Counter()
    with ExitStack() as stack:
        lines = (line and digests.sign(line) for line in stack.enter_context(closing(source)))
        dispatcher = Dispatcher(*stack.enter_context(open_executor(executor, jobs)), folder, file)
        stack.enter_context(closing(dispatcher))
        write = _open_output(output, stack, lines, statuses)
        total = len(requests) if isinstance(requests, (list, tuple)) else count_requests(path)
        bar = tqdm(
            total=total,
            initial=statuses.total(),
            unit="plan",
            mininterval=0.1 if sys.stderr.isatty() else 10,
            smoothing=0.05,
            disable=not progress,
        )
        stack.enter_context(bar)
        for answer in dispatcher.answers(lines, total):
            write(answer.record)
            statuses[answer.status] += 1
            bar.update()
            if progress and answer.status is not Status.OK:
                bar.write(f"line {answer.line}: {answer.status}: {answer.message}", sys.stderr)
        if not statuses:
            raise PlannerError(
                f"{path or 'the input'} holds no request. Write one JSON object per line."
            )
    return statuses


def _open_requests(requests: object) -> tuple[Path | None, Any]:
    if isinstance(requests, (str, os.PathLike)):
        path = None if requests == "-" else locate(requests)
        return path, numbered_lines(path)
    if isinstance(requests, (Mapping, bytes)) or not isinstance(requests, Iterable):
        raise PlannerError("requests must be a file's name, or a list or other iterable of them.")
    return None, numbered_requests(requests)


def _open_output(
    output: Any, stack: ExitStack, lines: Iterator[Line | None], statuses: Counter[Status]
) -> Callable[[str], object]:
    """What takes each record. A file's earlier results are counted, and their lines used up."""
    if isinstance(output, (str, os.PathLike)):
        file = stack.enter_context(ResultFile(output))
        statuses.update(file.resume(filter(None, lines)))
        return file.write
    if hasattr(output, "write"):
        return lambda record: print(record, end="", file=output, flush=True)
    if callable(output):
        return lambda record: output(json.loads(record))
    raise PlannerError("output must be a file's name, a text stream or a function.")
