"""The viewer's session with no browser: its verdict is never stale, and no fault loses an edit."""

import json
import threading
import time

import numpy as np
import pinocchio as pin
import pytest
from robots import collision, two_link
from scenes import primitive

from riem_planner import plan
from riem_planner.cli.view import RequestFile
from riem_planner.pages.scenery.stage import open_server
from riem_planner.pages.viewer import panel
from riem_planner.pages.viewer.session import ViewerSession
from riem_planner.request.files import RequestSplitter, read_request

REQUEST = "urdf: arm.urdf\nunits: degrees\nstart: [0, 0]\ngoal: [50, 20]\nscene: scene.json\n"
BALLS = [primitive(name, "sphere", [0.1], (2, 0, 0)) for name in ("the goal", "(nothing)")]


def shift(*by):
    return pin.SE3(np.eye(3), np.array(by, float))


class Sitting:
    """A running session, and what its widgets would send it."""

    def __init__(self, session):
        self.session = session

    def send(self, name, *arguments):
        self.session._later(getattr(self.session, name), *arguments)

    def drag(self, name, motion):
        self.send("_choose", name)
        for phase in ("start", "update", "end"):
            self.send("_drag", motion, phase)

    def sees(self, *words, widget="_verdict"):
        """Wait until all that was sent is done, and a text of the panel has these words."""
        done, deadline = threading.Event(), time.monotonic() + 200
        self.session._later(done.set)
        assert done.wait(60), "the viewer has ended"
        while time.monotonic() < deadline:
            text = getattr(self.session._panel, widget).content
            if all(word in text for word in words) and "Planning" not in text:
                self.session._later((settled := threading.Event()).set)
                assert settled.wait(60)
                return text
            time.sleep(0.02)
        pytest.fail(text)


@pytest.fixture
def sitting(tmp_path, monkeypatch):
    monkeypatch.setattr("riem_planner.pages.viewer.session._LOOK", 0.05)
    tip = collision('<sphere radius="0.05"/>', (0.4, 0, 0))
    (tmp_path / "arm.urdf").write_text(two_link(fore=tip))
    (tmp_path / "scene.json").write_text(json.dumps(BALLS))
    (tmp_path / "cell.yaml").write_text(REQUEST)
    file = RequestFile(str(tmp_path / "cell.yaml"), None)
    session = ViewerSession(file.request, tmp_path, file.save, file.caveat)

    def interrupt():
        raise KeyboardInterrupt

    def serve():
        with pytest.raises(KeyboardInterrupt):
            session.run()

    with open_server() as server:
        session.open(server, "cell.yaml")
        (thread := threading.Thread(target=serve)).start()
        yield Sitting(session)
        session._later(interrupt)
        thread.join()


def test_several_edits_are_saved_as_the_motion_that_is_shown(sitting, tmp_path):
    session, edits = sitting.session, {"the goal": (-0.1, 0, -0.05)}
    edits |= {"the goal (obstacle)": (0, 1, 0), "(nothing) (obstacle)": (0, 0, 1)}
    assert list(session.attempt.draggables) == list(edits)
    assert {node.grip for node in session._stage._nodes.values()} == {"", *edits}
    for name, by in edits.items():
        origin = session.attempt.draggables[name].origin
        sitting.drag(name, shift(*by))
        sitting.sees("Verified", panel._GREEN)
        assert session.attempt.draggables[name].origin == pytest.approx(origin + by, abs=1e-4)
    sitting.send("_write")
    sitting.sees("Saved as", widget="_note")
    robot, keywords = RequestSplitter(tmp_path).split(read_request(tmp_path / "cell.edited.yaml"))
    assert plan(robot, **keywords).duration == session.attempt.portrait.drawing.times[-1]


def test_the_verdict_follows_the_files(sitting, tmp_path):
    scene = tmp_path / "scene.json"
    sitting.sees("Verified", panel._GREEN)
    scene.write_text(json.dumps([primitive("new", "sphere", [0.1], (0.9, 0, 0))]))
    sitting.sees("No plan: start in collision")
    scene.unlink()
    sitting.sees("No plan: invalid input", "cannot find")
    scene.write_text("[]")
    sitting.sees("Verified", panel._GREEN)
    assert not sitting.session.has_unsaved_edits
    (tmp_path / "cell.yaml").write_text(REQUEST + "clearance: 0.1\n")
    assert panel._GREEN not in sitting.sees("cell.yaml has changed")
    sitting.send("_write")
    sitting.sees("lacks the changes made to cell.yaml", widget="_note")


def test_a_fault_in_either_thread_is_shown_and_loses_no_edit(sitting, monkeypatch):
    def fail(*_, **__):
        raise RuntimeError("a bug")

    with monkeypatch.context() as patch:
        patch.setattr("riem_planner.pages.viewer.replanning.plan", fail)
        patch.setattr("riem_planner.pages.viewer.saving.request_text", fail)
        sitting.drag("the goal", shift(-0.1, 0, 0))
        sitting.sees("No plan", "a bug")
        sitting.send("_write")
        sitting.sees("a bug", widget="_note")
    assert sitting.session.has_unsaved_edits
    sitting.send("_undo")
    sitting.sees("Verified", panel._GREEN)
