"""Postures along a tool path: the inverse kinematics of each station, from the one before."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from riem_planner.arrays import Array, Mask
from riem_planner.model.robot import Robot
from riem_planner.model.units import joint_names
from riem_planner.paths.pieces import PathPiece
from riem_planner.paths.tracks import POSITION, ToolTrack
from riem_planner.signals.symbols import symbolic_state
from riem_planner.solver.evaluator import Evaluator
from riem_planner.solver.formulas import Formulas
from riem_planner.task import Task

LONGEST_MOVE = 0.15
"""The most that a joint moves from one station to the next, in rad or m."""
_HALVINGS = 7
_ITERATIONS = 12
_SETTLED = 1e-9
_ON_PATH = 0.4
"""A posture is on the path if it is within this share of the tolerances from the centre."""
_DAMPING = 1e-5
_AXIS_WEIGHT = 0.3
"""In metres per radian, between the misses of the position and the axes."""
_STOP_ZONE = 0.25
"""Within this share of its range from a stop, a joint leaves more of the work to the others."""


@dataclass
class Trace:
    """How far one posture gets along a track.

    Attributes:
        places: for each posture, the index of its piece plus its progress there.
        failure: why it cannot go on, or None if it has reached the end.
    """

    postures: list[Array] = field(default_factory=list)
    places: list[float] = field(default_factory=list)
    failure: str | None = None


class Tracer:
    """Moves several postures along one frame's tracks together."""

    def __init__(self, task: Task, frame: str, watch: Callable[[], None]) -> None:
        self._robot: Robot = task.robot
        self._lower, self._upper, self._watch = task.limits.lower, task.limits.upper, watch
        tool = symbolic_state(task.robot).frame(frame)
        features = [*tool.position, *tool.rotation.T.flat]
        self._evaluator = Evaluator(task.robot, Formulas(task.robot, 0.0, features))

    def trace(
        self, track: ToolTrack, pieces: list[PathPiece], places: Array, starts: Array
    ) -> list[Trace]:
        """From each start [row, joint], through these places and more where a joint moves fast."""
        traces = [Trace([start], [0.0]) for start in starts]
        going, postures, rates = np.arange(len(starts)), starts, np.zeros_like(starts)
        here, ahead = 0.0, [(float(place), 0) for place in places[:0:-1]]
        while ahead and len(going):
            place, depth = ahead[-1]
            wanted = centres(pieces, np.array([place]))
            guesses = postures + np.clip(rates * (place - here), -LONGEST_MOVE, LONGEST_MOVE)
            moved, on_path = self.settle(track, guesses, wanted)
            good = on_path & (abs(moved - postures).max(axis=1) <= LONGEST_MOVE)
            if not good.all() and depth < _HALVINGS:
                ahead[-1:] = [(place, depth + 1), ((here + place) / 2, depth + 1)]
                continue
            for row in np.flatnonzero(~good):
                traces[going[row]].failure = self._cause(track, postures[row], moved[row], wanted)
            rates = (moved - postures)[good] / (place - here) * (place % 1 > 0)
            going, postures, here = going[good], moved[good], ahead.pop()[0]
            for row, posture in zip(going, postures, strict=True):
                traces[row].postures.append(posture)
                traces[row].places.append(place)
        return traces

    def settle(self, track: ToolTrack, postures: Array, wanted: Array) -> tuple[Array, Mask]:
        """The postures next to these that have the wanted features, and which of them do."""
        followed = track.weights > 0
        scale = np.where(np.arange(len(followed)) < POSITION.stop, 1.0, _AXIS_WEIGHT)[followed]
        identity, postures = np.eye(postures.shape[1]), postures.clip(self._lower, self._upper)
        self._watch()
        for _ in range(_ITERATIONS):
            misses = (self._features(postures) - wanted)[:, followed]
            if abs(misses).max() < _SETTLED:
                break
            slopes = self._evaluator.derivatives().jacobian[:, followed, ::3] * scale[:, None]
            pulls = ((misses * scale)[:, None] @ slopes)[:, 0]
            ease = self._ease(postures, -pulls)
            slopes *= ease[:, None]
            normal = slopes.transpose(0, 2, 1) @ slopes + _DAMPING**2 * identity
            steps = ease * np.linalg.solve(normal, (ease * pulls)[..., None])[..., 0]
            sizes = abs(steps).max(axis=1, keepdims=True)
            if sizes.max() < _SETTLED:
                break
            steps /= np.maximum(sizes / LONGEST_MOVE, 1.0)
            postures = (postures - steps).clip(self._lower, self._upper)
        else:
            misses = (self._features(postures) - wanted)[:, followed]
        return postures, np.linalg.norm(misses * track.weights[followed], axis=1) <= _ON_PATH

    def _features(self, postures: Array) -> Array:
        states = np.zeros((*postures.shape, 3))
        states[..., 0] = postures
        return self._evaluator.values(states)[1]

    def _ease(self, postures: Array, directions: Array) -> Array:
        """[row, joint]: how readily each joint moves that way. It matters to a redundant arm."""
        room = np.where(directions > 0, self._upper - postures, postures - self._lower)
        zone = _STOP_ZONE * np.minimum(self._upper - self._lower, np.pi)
        return np.asarray(np.clip(room / np.maximum(zone, 1e-12), 1e-2, 1.0) * (room > 0))

    def _cause(self, track: ToolTrack, last: Array, attempt: Array, wanted: Array) -> str:
        """Why a posture cannot take the next small step, to follow "the arm" in a message."""
        held: Mask = (attempt <= self._lower) | (attempt >= self._upper)
        if held.any():
            return f"meets the stop of {joint_names(self._robot, held)}. Start in another posture"
        if self.settle(track, attempt[None], wanted)[1][0]:
            joint = self._robot.joint_names[int(abs(attempt - last).argmax())]
            return f"meets a singularity, where {joint!r} would have to jump. Shift the path"
        moving = int(self._robot.frame_jacobian(last, track.frame).any(axis=0).sum())
        if moving < 6 and track.tolerance.tilt < np.inf:
            return (
                f"cannot reach it, or cannot turn {track.frame!r} as it asks with {moving} joints. "
                "Shift the path, or give it tolerance: {tilt: free, spin: free}"
            )
        return "would have to leave its workspace. Shift the path"


def centres(pieces: list[PathPiece], places: Array) -> Array:
    """[place, feature]. A place is the index of a piece plus the progress on it."""
    index = np.minimum(places.astype(int), len(pieces) - 1)
    features = np.empty((len(places), len(pieces[0].direction)))
    for piece in np.unique(index):
        features[index == piece] = pieces[piece].centre(places[index == piece] - piece)
    return features
