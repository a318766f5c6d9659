"""Where a batch is planned: in processes of its own, a caller's executor, or a Dask cluster."""

import os
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager, suppress
from numbers import Integral

from riem_planner.batch.cluster import Cluster
from riem_planner.batch.processes import WorkerProcesses
from riem_planner.errors import PlannerError

MAX_PROCESSES = 1024
_CONNECT_SECONDS = 10
_CLOSE_SECONDS = 5


def core_count() -> int:
    """The cores that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@contextmanager
def open_executor(
    executor: Executor | str | None, jobs: int | None
) -> Iterator[tuple[Executor, int]]:
    """The executor, and its number of workers. Only what is started here is stopped here."""
    if jobs is not None and (isinstance(jobs, bool) or not isinstance(jobs, Integral) or jobs < 1):
        raise PlannerError(f"jobs must be a whole number from 1 up, not {jobs!r}.")
    count = jobs or core_count()
    if executor is None:
        if count > MAX_PROCESSES:
            raise PlannerError(f"jobs can be at most {MAX_PROCESSES} on one machine.")
        processes = WorkerProcesses(count)
        try:
            yield processes, count
        finally:
            processes.shutdown(cancel_futures=True)
    elif isinstance(executor, str):
        with _dask(executor) as (cluster, threads):
            yield cluster, jobs or threads or count
    elif type(executor).__module__ == "distributed.cfexecutor":  # from client.get_executor()
        with Cluster(vars(executor)["_client"], vars(executor)["_kwargs"]) as cluster:
            yield cluster, count
    elif isinstance(executor, Executor):
        yield executor, count
    else:
        raise PlannerError(
            "executor must be a concurrent.futures.Executor or a Dask scheduler's address. "
            "For a Dask client, pass client.get_executor()."
        )


@contextmanager
def _dask(address: str) -> Iterator[tuple[Executor, int]]:
    if not address.strip():
        raise PlannerError("the Dask scheduler's address is empty. Give tcp://HOST:PORT.")
    try:
        from distributed import Client
    except ModuleNotFoundError:
        raise PlannerError(
            "a Dask scheduler needs the extra 'dask', which is not installed: "
            "pip install distributed"
        ) from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise PlannerError(
            f"cannot reach a Dask scheduler at {address}: {error}. Start one, and give its "
            "address as tcp://HOST:PORT."
        ) from None
    try:
        with Cluster(client, {}) as cluster:
            yield cluster, sum(client.nthreads().values())
    finally:
        with suppress(OSError):  # a scheduler that has frozen does not answer the farewell
            client.close(timeout=_CLOSE_SECONDS)
