"""The viewer's panel. Viser takes its texts as HTML, so all that a user wrote is escaped here."""

from html import escape
from typing import Any

import viser

from riem_planner.pages.portrait import Portrait
from riem_planner.pages.viewer.draggables import NOTHING

LAYERS = {
    "names": "Names",
    "frames": "Frames",
    "paths": "Paths",
    "steps": "Steps",
    "closest": "Closest pair",
    "shapes": "Collision shapes",
}
_GREEN, _RED, _GREY = "#2f9e44", "#e0201b", "#868e96"


class Panel:
    """The widgets, from top to bottom. The session says what they do.

    Those whose `value` is set are typed as Any, since mypy takes viser's for read-only.
    """

    def __init__(self, gui: viser.GuiApi, title: str) -> None:
        gui.configure_theme(
            control_layout="fixed", control_width="large", show_logo=False, show_share_button=False
        )
        gui.set_panel_label(title)
        self._verdict = gui.add_html("")
        self.playing: Any = gui.add_checkbox("Play", True)
        self.time: Any = gui.add_slider("Time (s)", 0.0, 1.0, 0.001, 0.0)
        self._step = gui.add_html("")
        self.to_closest = gui.add_button("Go to the closest pair", color="gray")
        with gui.add_folder("Edit"):
            hint = "Or click a goal or an obstacle. Then drag its arrows and arcs."
            self.chosen: Any = gui.add_dropdown("Move", [NOTHING], hint=hint)
            self.position: Any = gui.add_vector3("Position (m)", (0.0, 0.0, 0.0), step=0.001)
            self.undo = gui.add_button("Undo", disabled=True, color="gray")
            self.save = gui.add_button("Save the request")
            self._note = gui.add_html("")
        with gui.add_folder("Show", expand_by_default=False):
            self.layers = {
                name: gui.add_checkbox(label, name != "shapes") for name, label in LAYERS.items()
            }
        self._warnings = gui.add_html("")

    def show(self, portrait: Portrait, current: bool, caveat: str = "") -> None:
        """Give the verdict.

        It is grey if it has a `caveat`, or is not `current`: that of the request as it is now.
        """
        colour = (_GREEN if portrait.planned else _RED) if current and not caveat else _GREY
        lines = [portrait.detail, *[f"{portrait.closest}."] * bool(portrait.closest)]
        lines = [caveat] * bool(caveat) + (lines if current else ["Planning again…"])
        self._verdict.content = (  # of one height, so that the widgets below it stand still
            f'<div id="verdict" style="border-left: 5px solid {colour}; margin: 4px 0 10px 12px; '
            f'height: 180px; overflow: auto; color: {"#222" if current else _GREY}">'
            f'<h3 style="margin: 0 12px 6px; font-size: 16px">{escape(portrait.headline)}</h3>'
            f"{''.join(map(_paragraph, lines))}</div>"
        )
        self._warnings.content = "".join(_paragraph(f"Warning: {w}") for w in portrait.warnings)
        self.playing.disabled = self.time.disabled = not portrait.planned
        self.to_closest.disabled = portrait.closest is None
        self.time.max = max(round(float(portrait.drawing.times[-1]), 3), 0.001)

    def show_step(self, portrait: Portrait, time: float) -> None:
        """Say which step of a job is running."""
        rows = enumerate(portrait.steps, 1)
        texts = (
            f"Step {number} of {len(portrait.steps)}{', then ' * bool(actions)}{actions}"
            for number, (_, ended, actions) in rows
            if time <= ended + 1e-3
        )
        self._step.content = _paragraph(text) if (text := next(texts, "")) else ""

    def note(self, text: str) -> None:
        """Say what has become of an edit or of saving."""
        self._note.content = _paragraph(text) if text else ""


def _paragraph(text: str) -> str:
    style = "margin: 0 12px 6px; font-size: 13px; line-height: 1.35; overflow-wrap: anywhere"
    return f'<p style="{style}">{escape(text)}</p>'
