"""Changes to the scene that have come on topics, and wait for their turn."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar

from riem_planner.ros.moveit.choice import NodeParts
from riem_planner.ros.moveit.keeper import SceneKeeper
from riem_planner.ros.planner.goals import Job

_Item = TypeVar("_Item")


class Backlog(Generic[_Item]):
    """Hands all that waits to `take_in`, in order of arrival, with the turn at changing objects."""

    def __init__(
        self,
        parts: NodeParts,
        keeper: SceneKeeper,
        take_in: Callable[[Sequence[_Item]], Awaitable[None]],
    ) -> None:
        self._parts, self._keeper, self._take_in = parts, keeper, take_in
        self._waiting: list[_Item] = []

    def add(self, item: _Item) -> None:
        """Have an item taken in as soon as there is a robot and the turn is free."""
        self._waiting.append(item)
        if len(self._waiting) == 1:
            self._parts.node.executor.create_task(self._work)

    async def settle(self, job: Job) -> None:
        """Take in what waits, so that a request sees it. A cancel ends the wait for the turn."""
        async with self._parts.changing.take(job.check_cancelled):
            await self._drain()

    async def _work(self) -> None:
        await self._keeper.await_robot()
        async with self._parts.changing.take():
            await self._drain()

    async def _drain(self) -> None:
        batch, self._waiting = self._waiting, []
        await self._take_in(batch)
