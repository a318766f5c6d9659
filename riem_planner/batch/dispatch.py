"""Keeping an executor busy, and getting one answer per line out of it whatever its workers do."""

import logging
import secrets
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future
from pathlib import Path
from typing import Any

from riem_planner.batch.answers import Answer, Origin, answer, get_ready, load_planner, refusal
from riem_planner.batch.executors import core_count
from riem_planner.batch.processes import WorkerProcesses
from riem_planner.batch.request_lines import Line
from riem_planner.errors import PlannerError, Status

AHEAD = 64
"""Requests in flight per worker, so that one slow plan does not idle the others."""


class Dispatcher:
    """Answers lines in order, holding only `AHEAD` per worker in memory.

    `answer` raises nothing, so a future that fails has lost its worker, perhaps through a
    neighbour's fault. Its line is tried again with nothing else running. If that fails too while
    the executor is otherwise sound, the request is to blame.
    """

    def __init__(self, executor: Executor, jobs: int, folder: Path, output: Path | None) -> None:
        self._executor, self._jobs = executor, jobs
        self._origin = Origin(folder, secrets.token_hex(8), output)
        self._pending: deque[tuple[Line, Future[Answer]]] = deque()
        self._stand_in: Executor | None = None
        self._calls = 0

    def answers(self, lines: Iterable[Line | None], expected: int | None) -> Iterator[Answer]:
        """Yield one answer per line, in order.

        A None among the lines is a pause in the input, in which finished answers go out.
        """
        pending = self._pending
        for line in lines:
            if line is not None:
                if not self._calls:
                    self._start(min(self._jobs, expected or self._jobs))
                pending.append((line, self._submit(answer, self._origin, line)))
            while pending and (pending[0][1].done() or len(pending) >= AHEAD * self._jobs):
                yield self._next()
        while pending:
            yield self._next()

    def close(self) -> None:
        """Withdraw what has not started."""
        for _, future in self._pending:
            future.cancel()
        if self._stand_in is not None:
            self._stand_in.shutdown(cancel_futures=True)

    def _start(self, workers: int) -> None:
        """Start the workers. One compiles the kernels, so that the others only load them."""
        if isinstance(self._executor, WorkerProcesses):
            for _ in range(workers - 1):
                self._submit(load_planner)
        self._require_worker()

    def _next(self) -> Answer:
        line, future = self._pending[0]
        if _failure(future):
            for _, other in self._pending:
                _failure(other)
            self._require_worker()
            future = self._submit(answer, self._origin, line)
        error = _failure(future)
        self._pending.popleft()
        if error is None:
            if (result := future.result()).overwrites:
                raise PlannerError(f"line {line.number}: {result.message}")
            return result
        self._require_worker()
        message = (
            f"this request lost its worker twice, the second time running alone ({error}). "
            "It may need more memory than there is."
        )
        return refusal(line, PlannerError(message, Status.CANCELLED))

    def _require_worker(self) -> None:
        """Raise unless a worker can plan. Otherwise every request would be blamed in turn."""
        error = _failure(self._submit(get_ready))
        if isinstance(error, BrokenExecutor) and self._stand_in is None:
            self._stand_in_for_executor()
        if error is not None and (error := _failure(self._submit(get_ready))):
            if isinstance(error, PlannerError):
                raise error
            raise PlannerError(
                f"the workers cannot plan: {error!r}. Check that they are running, and have "
                "memory to spare and the same riem_planner installed.",
                Status.CANCELLED,
            )

    def _stand_in_for_executor(self) -> None:
        logging.getLogger(__name__).warning(
            "the executor broke, and cannot be restarted: going on in local processes."
        )
        self._executor = self._stand_in = WorkerProcesses(min(self._jobs, core_count()))
        for index, (line, future) in enumerate(list(self._pending)):
            if index and _failure(future):
                self._pending[index] = line, self._submit(answer, self._origin, line)
        for _, future in self._pending:
            _failure(future)

    def _submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        self._calls += 1
        try:
            token = f"{self._origin.token}-{self._calls}"
            return self._executor.submit(plan_request, token, function, *arguments)
        except Exception as error:
            future: Future[Any] = Future()
            future.set_exception(error)
            return future


def plan_request(token: str, function: Callable[..., Any], *arguments: Any) -> Any:
    """Call the function on a worker.

    The token makes each call unique, or Dask would answer a repeat with its earlier failure.
    """
    return function(*arguments)


def _failure(future: Future[Any]) -> BaseException | None:
    """Wait for the future, and give its exception if it has one."""
    try:
        return future.exception()
    except CancelledError as error:
        return error
