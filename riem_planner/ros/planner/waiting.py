"""Waiting inside callbacks, without blocking the others."""

import math
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from concurrent import futures
from contextlib import asynccontextmanager, contextmanager
from typing import TypeVar

from rclpy.task import Future

from riem_planner.ros.running import ClosableNode

DISCOVERY_TIME = 5.0
"""Seconds in which DDS finds another node's topics."""
_TICK = 0.02
_Result = TypeVar("_Result")


class Waiter:
    """Lets coroutines of a single-threaded executor wait, by the wall clock."""

    def __init__(self, node: ClosableNode) -> None:
        self._node = node
        self._sleepers: list[Future] = []
        self._alarm = node.create_guard_condition(self._wake)
        self._timer = node.every(_TICK, self._end_tick)

    async def tick(self) -> None:
        """Let the other callbacks run for a moment."""
        if self._timer.is_canceled():
            self._timer.reset()
        self._sleepers.append(future := Future(executor=self._node.executor))
        await future

    def wake(self) -> None:
        """End the present ticks soon, because something that they may wait for has happened."""
        self._alarm.trigger()

    async def catch_up(self) -> None:
        """Let the messages that have come meanwhile be read."""
        self.wake()
        await self.tick()

    async def until(self, condition: Callable[[], object], timeout: float = math.inf) -> bool:
        """Wait for a condition, and tell whether it came in time."""
        deadline = time.monotonic() + timeout
        while not condition():
            if time.monotonic() > deadline:
                return False
            await self.tick()
        return True

    def begin(self, work: Callable[[], _Result]) -> futures.Future[_Result]:
        """Do `work` in a thread that does not keep the process alive. Its end ends a tick."""
        outcome: futures.Future[_Result] = futures.Future()

        def do() -> None:
            try:
                outcome.set_result(work())
            except Exception as error:
                outcome.set_exception(error)
            self.wake()

        threading.Thread(target=do, daemon=True).start()
        return outcome

    async def in_thread(
        self, work: Callable[[], _Result], meanwhile: Callable[[], None] = lambda: None
    ) -> _Result:
        """The result of `work`, done in such a thread."""
        outcome = self.begin(work)
        while not outcome.done():
            meanwhile()
            await self.tick()
        return outcome.result()

    def _end_tick(self) -> None:
        if not self._sleepers:  # an idle node is not woken for nothing
            self._timer.cancel()
        self._wake()

    def _wake(self) -> None:
        sleepers, self._sleepers = self._sleepers, []
        for future in sleepers:
            future.set_result(None)


class Turns:
    """A lock for those coroutines, which serves them in order of arrival."""

    def __init__(self, waiter: Waiter) -> None:
        self._waiter = waiter
        self._queue: list[object] = []

    @property
    def waiting(self) -> int:
        """How many coroutines have the turn or wait for it."""
        return len(self._queue)

    @asynccontextmanager
    async def take(self, check: Callable[[], None] = lambda: None) -> AsyncIterator[None]:
        """Wait for the turn, and hold it for the block. `check` may raise to give up waiting."""
        with self.place(check) as turn:
            await turn()
            yield

    @contextmanager
    def place(self, check: Callable[[], None]) -> Iterator[Callable[[], Awaitable[None]]]:
        """Join the queue now, and wait for the turn later."""

        async def turn() -> None:
            check()
            while self._queue[0] is not ticket:
                await self._waiter.tick()
                check()

        self._queue.append(ticket := object())
        try:
            yield turn
        finally:
            self._queue.remove(ticket)
            if self._queue:
                self._waiter.wake()
