"""Planning a request again whenever it is edited, in a thread of its own."""

import threading
import traceback
from collections.abc import Callable
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from riem_planner.errors import PlannerError, Status
from riem_planner.inputs.sources import Sources
from riem_planner.pages.portrait import Portrait, plan_portrait, refusal_portrait
from riem_planner.pages.viewer.draggables import Draggable, Keys, draggables
from riem_planner.planner import plan
from riem_planner.request.files import RequestSplitter
from riem_planner.request.input_files import request_files, robot_files
from riem_planner.request.keywords import make_task
from riem_planner.task import Task

_DISTANCES = 80
"""Fewer than a page measures, since the viewer does not plot them."""


class Attempt(NamedTuple):
    """A request, how it ended, and what can be dragged in it."""

    request: Keys
    task: Task
    portrait: Portrait
    draggables: dict[str, Draggable]


class Replanner:
    """Plans the newest request, and skips those that were overtaken while it was busy.

    Args:
        request: is planned at once, in the caller's thread. Bad input in it raises PlannerError.
        folder: where the request's paths start.
        deliver: is given each later attempt, in the planning thread.

    Attributes:
        latest: the attempt that was finished last.
        sources: the files that the requests have named, as they were when the last attempt began.
    """

    def __init__(self, request: Keys, folder: Path, deliver: Callable[[Attempt], None]) -> None:
        self._splitter, self._folder, self._deliver = RequestSplitter(folder), folder, deliver
        self._wanted, self._final, self._closed = request, True, False
        self._changed = threading.Condition()
        self.sources = Sources()
        self.latest = self._attempt(request)
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    def submit(self, request: Keys, final: bool) -> None:
        """Ask for a plan. Only a `final` request, not one amid a drag, cancels the one before."""
        with self._changed:
            self._wanted, self._final = request, final
            self._changed.notify()

    def close(self) -> None:
        """Cancel what is being planned, and end the thread."""
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join(timeout=5)

    def _work(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(
                    lambda: self._closed or self._wanted is not self.latest.request
                )
                if self._closed:
                    return
                request = self._wanted
            try:
                self.latest = self._attempt(request)
            except PlannerError as error:
                if error.status is Status.CANCELLED:
                    continue
                self.latest = self._failed(request, error)
            except Exception as error:  # a fault of ours must not leave the old plan on show
                traceback.print_exc()
                fault = PlannerError(f"the planner failed: {error!r}.", Status.NOT_CONVERGED)
                self.latest = self._failed(request, fault)
            self._deliver(self.latest)

    def _attempt(self, request: Keys) -> Attempt:
        def check(_progress: object = None) -> None:
            if self._closed or (self._final and self._wanted is not request):
                raise PlannerError("the request has changed.", Status.CANCELLED)

        known, self.sources = self.sources.paths, Sources()  # one that has gone may come back
        for path in chain(known, request_files(request, self._folder)):
            self.sources.add(path)
        robot, keywords = self._splitter.split(request)
        for path in robot_files(robot.description):
            self.sources.add(path)
        task = make_task(robot, **keywords)
        try:
            trajectory = plan(robot, **keywords, progress=check)
        except PlannerError as error:
            if error.status in (Status.INVALID_INPUT, Status.CANCELLED):
                raise
            portrait = refusal_portrait(task, error)
        else:
            portrait = plan_portrait(trajectory, _DISTANCES)
        return Attempt(request, task, portrait, draggables(request, keywords, task, self._folder))

    def _failed(self, request: Keys, error: PlannerError) -> Attempt:
        """For a request that could not even be drawn: the cell as it was, with the error."""
        portrait = refusal_portrait(self.latest.task, error)
        return self.latest._replace(request=request, portrait=portrait)
