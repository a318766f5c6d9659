"""The viewer at work: it plays the motion, and turns drags and clicks into edits.

Viser's threads and the planning thread only queue calls. One thread makes them all, in `run`.
"""

import queue
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pinocchio as pin
import viser

from riem_planner.errors import PlannerError
from riem_planner.pages.scenery.drawing import RigidNode, shifts
from riem_planner.pages.scenery.marks import FREE
from riem_planner.pages.scenery.skins import ball
from riem_planner.pages.scenery.stage import ViserStage
from riem_planner.pages.skeleton import reach
from riem_planner.pages.viewer.draggables import NOTHING, Draggable, Keys
from riem_planner.pages.viewer.gizmo import Gizmo
from riem_planner.pages.viewer.panel import Panel
from riem_planner.pages.viewer.replanning import Attempt, Replanner

_TICK = 1 / 30
_PAUSE = 0.6
"""The seconds for which the animation rests at its end."""
_LOOK = 1.0
"""The seconds between two looks at whether a file has changed."""


class ViewerSession:
    """One request in one viewer. All browsers that are connected see and edit the same.

    Args:
        folder: where the request's paths start.
        save: writes a request, and gives a sentence for the user. It may raise PlannerError.
        caveat: gives a sentence to stand above the verdict, or none.

    Raises:
        PlannerError: for bad input. A request that has no plan is shown.
    """

    def __init__(
        self, request: Keys, folder: Path, save: Callable[[Keys], str], caveat: Callable[[], str]
    ) -> None:
        self._calls: queue.SimpleQueue[Callable[[], object]] = queue.SimpleQueue()
        self._planner = Replanner(request, folder, partial(self._later, self._show))
        self._request = self._saved = request
        self._save, self._earlier = save, list[Keys]()
        self._caveat, self._doubt = caveat, ""
        self.attempt = self._planner.latest
        self._held: Draggable | None = None
        self._dragging, self._moved, self._time = False, False, 0.0

    @property
    def has_unsaved_edits(self) -> bool:
        return self._request != self._saved

    def open(self, server: viser.ViserServer, title: str) -> None:
        """Put the scene and the panel on a server."""
        self._server, self._size = server, reach(self.attempt.task.robot)
        self._stage = ViserStage(server, partial(self._later, self._choose))
        self._stage.set_up(self.attempt.portrait.drawing)
        self._gizmo = Gizmo(server.scene, 0.16 * self._size, partial(self._later, self._drag))
        panel = self._panel = Panel(server.gui, title)
        self._on_change(panel.chosen, self._choose)
        self._on_change(panel.position, self._put)
        self._on_change(panel.time, self._stop_at)
        for name, checkbox in panel.layers.items():
            self._stage.layer(name).visible = checkbox.value
            self._on_change(checkbox, partial(setattr, self._stage.layer(name), "visible"))
        panel.to_closest.on_click(lambda _: self._later(self._go_to_closest))
        panel.undo.on_click(lambda _: self._later(self._undo))
        panel.save.on_click(lambda _: self._later(self._write))
        self._show(self.attempt)
        self._choose(next(iter(self.attempt.draggables), NOTHING))

    def run(self) -> None:
        """Serve until an interruption."""
        ticked = looked = time.monotonic()
        try:
            while True:
                with suppress(queue.Empty):
                    self._make(self._calls.get(timeout=_TICK))
                if (passed := time.monotonic() - ticked) >= _TICK:
                    ticked += passed
                    self._make(partial(self._play, passed))
                if ticked - looked >= _LOOK:
                    looked = ticked
                    self._make(self._follow_files)
        finally:
            self._planner.close()

    def _make(self, call: Callable[[], object]) -> None:
        """A fault of ours must not end the viewer, since the edits would go with it."""
        try:
            call()
        except Exception as error:
            traceback.print_exc()
            self._panel.note(f"The viewer failed: {error!r}. Your edits are kept.")

    def _follow_files(self) -> None:
        """A verdict holds only for the files as they were read."""
        if (doubt := self._caveat()) != self._doubt:
            self._doubt = doubt
            self._report()
        if self._is_settled and self._planner.sources.changed():
            self._request = dict(self._request)  # which is not the one that was planned
            self._planner.submit(self._request, final=True)
            self._report()
            self._choose(self._panel.chosen.value)

    def _later(self, function: Callable[..., object], *arguments: Any) -> None:
        self._calls.put(partial(function, *arguments))

    def _on_change(self, widget: Any, function: Callable[[Any], object]) -> None:
        """Call a function with each value that a user gives a widget, but not with our own."""

        @widget.on_update
        async def _(event: viser.GuiEvent[Any]) -> None:
            if event.client_id is not None:
                self._later(function, widget.value)

    def _show(self, attempt: Attempt) -> None:
        dot = ball(np.zeros(3), 0.016 * self._size, (*FREE[:3], 0.45))
        grips = {one.solids[0].link: name for name, one in attempt.draggables.items() if one.solids}
        nodes = {
            path: replace(node, grip=grips.get(node.grip, node.grip))
            for path, node in attempt.portrait.drawing.nodes.items()
        }
        goals = {
            f"/goals/{index}": RigidNode([dot], shifts(thing.origin[None]), grip=name)
            for index, (name, thing) in enumerate(attempt.draggables.items())
            if not thing.solids
        }
        with self._server.atomic():
            self._stage.show(nodes | goals)
            self.attempt = attempt  # only now, since the verdict must be that of what is drawn
            self._set_time(self._time)
        self._report()

    def _report(self) -> None:
        """Give the verdict. Once all has settled, take a fresh hold of what is chosen."""
        self._panel.show(self.attempt.portrait, self.attempt.request is self._request, self._doubt)
        if self._is_settled:
            self._panel.chosen.options = [*self.attempt.draggables, NOTHING]
            self._choose(self._panel.chosen.value)

    @property
    def _is_settled(self) -> bool:
        """Whether all that is shown is of the request as it is now."""
        return self.attempt.request is self._request and not self._dragging

    def _play(self, seconds: float) -> None:
        portrait = self.attempt.portrait
        if portrait.planned and self._panel.playing.value and self._server.get_clients():
            self._set_time((self._time + seconds) % (portrait.drawing.times[-1] + _PAUSE))

    def _set_time(self, seconds: float) -> None:
        portrait, self._time = self.attempt.portrait, seconds
        frame = int(abs(portrait.drawing.times - seconds).argmin())
        with self._server.atomic():
            self._stage.set_frame(frame)
        self._panel.time.value = round(min(seconds, float(portrait.drawing.times[-1])), 3)
        self._panel.show_step(portrait, portrait.drawing.times[frame])

    def _stop_at(self, seconds: float) -> None:
        self._panel.playing.value = False
        self._set_time(seconds)

    def _go_to_closest(self) -> None:
        if (closest := self.attempt.portrait.closest) is not None:
            self._stop_at(closest.time)

    def _choose(self, name: str) -> None:
        """Take hold of something. While a plan is due, that waits, since it may move things."""
        if self._dragging:
            return
        self._panel.chosen.value = name if name in self.attempt.draggables else NOTHING
        self._held = self.attempt.draggables.get(name) if self._is_settled else None
        self._gizmo.hold(self._held)
        self._panel.position.disabled = self._held is None
        if self._held is not None:
            self._panel.position.value = tuple(self._held.origin.round(4))

    def _drag(self, motion: pin.SE3, phase: str) -> None:
        if self._held is None:
            return
        self._dragging = phase != "end"
        if phase == "start":
            self._earlier.append(self._request)
            self._moved = False
        elif self._moved or phase == "update":
            self._moved = True
            self._move(self._held, motion)
        else:  # only a click on the arrows
            self._earlier.pop()
            self._report()

    def _put(self, position: tuple[float, ...]) -> None:
        if self._held is not None and np.isfinite(position).all():
            self._earlier.append(self._request)
            self._move(self._held, self._gizmo.put(np.array(position, float)))

    def _move(self, thing: Draggable, motion: pin.SE3) -> None:
        self._gizmo.show_ghost(thing)
        try:
            self._edit(thing.edit(self._request, motion))
        except PlannerError as error:  # such as a scene's file that has gone
            self._panel.note(f"It cannot be moved: {error}")

    def _undo(self) -> None:
        if self._earlier and not self._dragging:
            self._edit(dict(self._earlier.pop()))
            self._choose(self._panel.chosen.value)

    def _edit(self, request: Keys) -> None:
        if request != self._request:  # letting go of a thing does not move it again
            self._request = request
        self._planner.submit(self._request, final=not self._dragging)
        self._report()
        self._panel.undo.disabled = not self._earlier
        self._panel.note("Edited, and not yet saved." if self.has_unsaved_edits else "")

    def _write(self) -> None:
        try:
            self._panel.note(self._save(self._request))
            self._saved = self._request
        except PlannerError as error:
            self._panel.note(f"Not saved: {error}")
