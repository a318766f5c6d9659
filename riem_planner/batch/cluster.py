"""An executor on a Dask cluster, whose futures end whatever happens to the cluster.

Those of Dask's own executor can wait for ever: when the scheduler stops, and when a worker dies
between finishing a task and handing over its result, and the task fails the second time.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import Executor, Future
from contextlib import suppress
from typing import Any

from riem_planner.errors import PlannerError, Status

_ASK_EVERY = 1.0
_PATIENCE = 60.0
"""Seconds that a scheduler may take to answer before it counts as lost."""


class Cluster(Executor):
    """Runs calls through a Dask client, which it leaves open.

    Args:
        options: keywords for the client's `submit`.
    """

    def __init__(self, client: Any, options: dict[str, Any]) -> None:
        self._client, self._options = client, options | {"pure": False}
        self._address, self._loop = client.scheduler.address, client.loop.asyncio_loop
        self._lost = asyncio.Event()
        self._watching = asyncio.run_coroutine_threadsafe(self._watch(), self._loop)

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        """Start a call. If the scheduler is lost, this or the future raises a PlannerError."""
        if self._lost.is_set() or not self._connected():
            raise self._loss()
        task = self._client.submit(function, *args, **self._options, **kwargs)
        return asyncio.run_coroutine_threadsafe(self._outcome(task), self._loop)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Stop watching the scheduler."""
        self._watching.cancel()

    async def _outcome(self, task: Any) -> Any:
        result, lost = asyncio.ensure_future(task), asyncio.ensure_future(self._lost.wait())
        try:
            await asyncio.wait([result, lost], return_when=asyncio.FIRST_COMPLETED)
            if not result.done():
                raise self._loss()
            return result.result()
        finally:
            result.cancel()
            lost.cancel()

    async def _watch(self) -> None:
        """Ask the scheduler something now and then, since one that freezes closes no connection."""
        with suppress(Exception):
            while self._connected():
                await asyncio.wait_for(self._client.nthreads(), _PATIENCE)
                await asyncio.sleep(_ASK_EVERY)
        self._lost.set()

    def _connected(self) -> bool:
        stream = self._client.scheduler_comm
        return self._client.status == "running" and stream is not None and not stream.closed()

    def _loss(self) -> PlannerError:
        return PlannerError(
            f"the Dask scheduler at {self._address} has stopped, or does not answer. Start it "
            "again, or go on without it.",
            Status.CANCELLED,
        )
