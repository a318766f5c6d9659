"""A bag → the robot, its joint states and what it was told, with the topics found by content."""

import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from riem_planner.analysis.bags import decoding
from riem_planner.analysis.bags.contents import Contents
from riem_planner.analysis.bags.references import (
    ControllerReference,
    Plan,
    Span,
    Trajectories,
    blocks,
    longest_step,
    merged,
    resampled,
)
from riem_planner.analysis.bags.storage import Bag, Progress
from riem_planner.analysis.bags.streams import Series, Stream, TimeAxis
from riem_planner.arrays import Array
from riem_planner.errors import PlannerError
from riem_planner.inputs.values import blaming, choice, quote
from riem_planner.model.robot import Robot

_COMMANDED = re.compile(r"command|cmd|desired|target|goal|setpoint|reference")
_PREVIEW = re.compile(r"planned|display|preview")
_OVERRUN = 0.2
"""How far, in rad, a joint may really be beyond its range."""
TURN = 2 * np.pi


@contextmanager
def open_recording(
    bag: str | Path,
    urdf: Any = None,
    keywords: Mapping[str, Any] | None = None,
    topic: str | None = None,
    progress: Progress = lambda done: None,
) -> Iterator["Recording"]:
    """Read a bag or a CSV log, once.

    `keywords` are those of `Robot.from_urdf`, and `topic` has the joint states.
    """
    source = Bag(bag)
    with ExitStack() as files:
        contents = Contents(source, files)
        if not source.is_log:
            with blaming(source.path):
                contents.read_messages(progress)
        elif urdf is None:
            raise PlannerError(f"{source.path} is a log, and holds no robot. Give --urdf.")
        else:
            robot = Robot.from_urdf(urdf, **(keywords or {}))
            with blaming(source.path):
                contents.read_log(robot)
        yield Recording(contents, urdf, dict(keywords or {}), topic)


class Recording:
    """A robot's samples, in seconds from its first joint state.

    Attributes:
        description: the URDF's text, if it came from the bag.
        stretches: the spans in which no joint has a gap.
        periods: each joint's mean time between samples.
        measured: per joint, whether it has effort.
        wrapping: per joint, whether whole turns between two positions mean nothing.
        commands: the stream and the field that hold torque commands.
    """

    def __init__(
        self, contents: Contents, urdf: Any, keywords: dict[str, Any], topic: str | None
    ) -> None:
        self.path, self.warnings = contents.bag.path, contents.bag.warnings
        self.description: str | None = None
        self._choose_robot(contents, urdf, keywords, topic)
        self.joints = joints = self.robot.joint_names
        clock = self.states.clock(joints, self.warnings)
        for stream in contents.streams.values():
            stream.sort(clock)
        self.states.drop_repeats(joints, self.warnings)
        times = self.states.times(joints)
        self.samples, self.duration = len(times), round(float(times[-1] - times[0]), 9)
        if self.states.malformed:
            count = self.states.malformed
            self.warnings.append(f"{count} malformed joint state(s) are left out.")
        self.measured = np.isin(joints, [*self.states.joints("effort", nonzero=True)])
        self._survey(times)
        self.plan = self._find_plan(contents, clock)
        self.commands = self._find_commands(contents)

    def positions(self, start: float, end: float) -> list[Series]:
        """Each joint's samples, unwrapped."""
        series = self.states.between("position", self.joints, start, end)
        return [
            (t, q + TURN * turns[np.searchsorted(jumps, t, "right")])
            for (t, q), (jumps, turns) in zip(series, self._turns, strict=True)
        ]

    def at(self, field: str, times: Array) -> Array:
        """The joint states' "velocity" or "effort" at increasing times; NaN where there is none."""
        series = self.states.between(field, self.joints, times[0] - 1, times[-1] + 1)
        return np.column_stack([resampled(t, values, times) for t, values in series])

    def _choose_robot(
        self, contents: Contents, urdf: Any, keywords: dict[str, Any], topic: str | None
    ) -> None:
        streams = {n: s for n, s in contents.streams.items() if s.joints("position")}
        if topic is not None:
            name = topic if topic in streams else f"/{topic}"
            streams = {name: streams[choice(name, streams, "joint state topic")]}
        if urdf is None:
            if not contents.descriptions:
                raise PlannerError(f"{self.path} has no /robot_description. Give --urdf.")
            named = {f'"{name}"' for s in streams.values() for name in s.joints("position")}
            texts = contents.descriptions.values()
            urdf = self.description = max(texts, key=lambda t: sum(name in t for name in named))
        robot = Robot.from_urdf(urdf, **keywords)
        planned = set(robot.joint_names)

        def merit(stream: Stream) -> tuple[Any, ...]:
            name, shared = stream.topic.name, len(planned & stream.joints("position"))
            genuine = not _COMMANDED.search(name.rpartition("/")[2])
            standard = stream.topic.kind == decoding.JOINT_STATE
            efforts = len(planned & stream.joints("effort", nonzero=True))
            return shared > 0, genuine, shared, standard, efforts, name == "/joint_states"

        self.states = max(streams.values(), key=lambda s: (merit(s), s.count))
        recorded = self.states.joints("position")
        absent = [name for name in robot.joint_names if name not in recorded]
        if len(absent) == len(planned) or (absent and keywords.keys() & {"joints", "group"}):
            raise PlannerError(
                f"{self.states.topic.name} has no position for {quote(absent)}; it has "
                f"{quote(sorted(recorded))}. Give this robot's URDF, or other --joints or --topic."
            )
        if absent:
            self.warnings.append(f"{', '.join(absent)}: not in the bag, and taken as locked.")
            keywords["joints"] = [name for name in robot.joint_names if name in recorded]
            robot = Robot.from_urdf(urdf, **keywords)
        rivals = [n for n, s in streams.items() if merit(s)[:-1] == merit(self.states)[:-1]]
        if len(rivals) > 1:
            self.warnings.append(
                f"{', '.join(rivals)} all have these joints; {self.states.topic.name} is used. "
                "--topic names another."
            )
        if idle := self.states.first_positions(
            name
            for name in robot.tree.selection.locked
            if name not in keywords.get("locked", {}) and not robot.description.joints[name].mimic
        ):
            joints = robot.description.joints
            idle = {n: np.clip(q, joints[n].lower, joints[n].upper) for n, q in idle.items()}
            keywords["locked"] = {**idle, **keywords.get("locked", {})}
            robot = Robot.from_urdf(urdf, **keywords)
        robot.require_masses("the study of a bag")
        self.robot, self.keywords = robot, keywords

    def _survey(self, times: Array) -> None:
        """Find the gaps, the rates, and where angles wrap."""
        count = len(self.joints)
        gaps: list[Span] = []
        jumps: list[list[Array]] = [[np.empty((2, 0))] for _ in range(count)]
        latest: list[Series] = [(np.empty(0), np.empty(0))] * count
        spent, steps, firsts = np.zeros((3, count))
        for block in blocks(times):
            for j, new in enumerate(self.states.between("position", self.joints, *block)):
                if len(new[0]) and not len(latest[j][0]):
                    gaps.append((-np.inf, new[0][0]))
                    firsts[j] = new[1][0]
                t, q = map(np.concatenate, zip(latest[j], new, strict=True))
                latest[j] = t[-1:], q[-1:]
                if len(t) < 2:
                    continue
                step = np.diff(t)
                gap = step > longest_step(t)
                gaps += zip(t[:-1][gap].tolist(), t[1:][gap].tolist(), strict=True)
                spent[j] += step[~gap].sum()
                steps[j] += np.count_nonzero(~gap)
                # In a gap, a joint with a range may really have moved that far.
                turns = -np.round(np.diff(q) / TURN) * (~gap | self.robot.continuous[j])
                wraps = (turns != 0) & self.robot.angular[j]
                jumps[j].append(np.array([t[1:][wraps], turns[wraps]]))
        self.periods = np.where(steps > 0, spent / np.maximum(steps, 1), np.inf)
        every = [np.concatenate(own, axis=1) for own in jumps]
        offsets = self._turns_into_range(firsts)
        self._turns = [
            (when, np.cumsum([offset, *turns]))
            for offset, (when, turns) in zip(offsets, every, strict=True)
        ]
        wrapped = np.array([own.size > 0 for own in every]) | (offsets != 0)
        self.wrapping = wrapped | self.robot.continuous
        if wrapped.any():
            names = ", ".join(np.array(self.joints)[wrapped])
            self.warnings.append(f"{names}: the angle is wrapped by whole turns, and is unwrapped.")
        gaps = merged([*gaps, *((t[0], np.inf) for t, _ in latest)], 0.0)
        self.stretches = [(float(a[1]), float(b[0])) for a, b in pairwise(gaps)]
        if inner := gaps[1:-1]:
            start, end = max(inner, key=lambda gap: gap[1] - gap[0])
            self.warnings.append(
                f"the joint states have {len(inner)} gap(s), the longest of {end - start:.3g} s at "
                f"{start:.2f} s. Nothing is estimated across a gap."
            )

    def _turns_into_range(self, q: Array) -> Array:
        """Some drivers keep angles within ±π, although a joint's range reaches beyond."""
        limits = self.robot.limits
        beyond = q.clip(limits.lower - _OVERRUN, limits.upper + _OVERRUN) - q
        turns = np.sign(beyond) * np.ceil(abs(beyond) / TURN) * self.robot.angular
        moved = q + TURN * turns
        return np.where((limits.lower <= moved) & (moved <= limits.upper), turns, 0.0)

    def _find_plan(self, contents: Contents, clock: TimeAxis) -> Plan | None:
        def shared(stream: Stream) -> int:
            return len(stream.joints("reference") & {*self.joints})

        if shared(controller := max(contents.streams.values(), key=shared)):
            return ControllerReference(controller, self.joints, self.wrapping)
        # A planner's preview was never sent to the arm.
        sent = {n: p for n, p in contents.trajectories.items() if not _PREVIEW.search(n)}
        if not sent:
            return None
        name = max(sent, key=lambda n: len({j for p in sent[n] for j in p.names} & {*self.joints}))
        plan = Trajectories(name, self.joints)
        for points in sent[name]:
            start, arrival = clock(np.array([points.stamp, 0]), np.full(2, points.received))
            near = self.positions(start - 0.5, start + 0.5)
            here = np.array([np.interp(start, t, q) if len(t) else np.nan for t, q in near])
            try:
                plan.add(points, float(start), float(arrival), here)
            except PlannerError as error:
                self.warnings.append(f"a trajectory on {name} is left out: {error}.")
        return plan if plan.spans else None

    def _find_commands(self, contents: Contents) -> tuple[Stream, str] | None:
        for stream in contents.streams.values():
            orders = _COMMANDED.search(stream.topic.name) and stream is not self.states
            field = "effort" if orders and stream.topic.kind == decoding.JOINT_STATE else "command"
            if stream.joints(field) >= {*self.joints} and stream.joints(field, nonzero=True):
                return stream, field
        return None
