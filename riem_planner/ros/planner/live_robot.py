"""What the planner node knows of its robot: the model, and where the joints are now."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any
from weakref import WeakSet

import numpy as np
from rcl_interfaces.srv import GetParameters

from riem_planner.arrays import Array
from riem_planner.errors import PlannerError
from riem_planner.model.joint_states import MeasuredState
from riem_planner.model.robot import Robot
from riem_planner.ros.parameters import when_described
from riem_planner.ros.planner.inbox import NodeClock
from riem_planner.ros.planner.joint_readings import JointReadings
from riem_planner.ros.running import ClosableNode
from riem_planner.ros.statuses import GoalError, Result

LOCK_RESOLUTION = 1e-4
"""A joint that is not planned has to move this far before the robot is loaded again."""
MOST_SKEW = 0.05
"""Seconds by which the robot's clock may differ from the node's."""
_ASK_AGAIN = 1.0


class LiveRobot:
    """Follows the robot's description, the controller's choice of joints, and the joint states.

    Args:
        loaded: is called with each robot that has been loaded, and may refuse it by raising. It
            returns where joints that are not planned stand for as long as they are not measured.
    """

    def __init__(
        self,
        node: ClosableNode,
        values: dict[str, Any],
        loaded: Callable[[Robot], Mapping[str, float]],
    ) -> None:
        self._node, self._values, self._loaded = node, values, loaded
        self._assumed: Mapping[str, float] = {}
        self.rest_velocity: float = values["rest_velocity"]
        self.clock = NodeClock(node)
        self.robot: Robot | None = None
        self._fault = "no description has come: set the parameter 'urdf', or publish the topic "
        self._fault += "robot_description."
        self._load: Callable[..., Robot] | None = None
        self._controlled: dict[str, list[str]] = {}
        self._readings = JointReadings(node, self.clock, self.rest_velocity)
        self._variants: WeakSet[Robot] = WeakSet()
        """The robots in use that were loaded from the present description."""
        self._asking: Any = None
        self._asked_at = 0.0
        self._parameters = node.create_client(
            GetParameters, f"{values['controller']}/get_parameters"
        )
        when_described(node, values, self._describe)

    def model(self) -> Robot:
        """The robot, with the joints that are not planned at their configured positions."""
        if self.robot is None:
            raise GoalError(f"there is no robot: {self._fault}", Result.NO_ROBOT)
        return self.robot

    @property
    def has_controllers_order(self) -> bool:
        """Whether the planned joints are in an order of the controller's, and not the URDF's."""
        names = self.model().joint_names
        described = [name for name in self.model().description.movable if name in names]
        return bool(self._controlled) and names != described

    def measured(self) -> dict[str, float]:
        """The latest position of every joint that has ever been measured."""
        return {name: reading.position for name, reading in self._readings.latest().items()}

    def heard_joints(self) -> set[str]:
        """The names on joint_states, also those of other robots' joints."""
        self._readings.latest()
        return self._readings.heard

    def positions(self, given: Mapping[str, float] | None = None) -> dict[str, float]:
        """Where the joints are taken to be, but for planned ones that were never measured.

        Positions that are `given` come before measured ones, and the parameter `locked` first.
        """
        selection = self.model().tree.selection
        configured = {name: selection.locked[name] for name in selection.given}
        return {
            **selection.locked,
            **self._assumed,
            **self.measured(),
            **(given or {}),
        } | configured

    def as_measured(
        self, given: Mapping[str, float] | None = None, joints: Sequence[str] | None = None
    ) -> Callable[[], Robot]:
        """A function, which may be slow, for the robot with its other joints where they are now.

        Positions that are `given` come before measured ones. `joints` are planned in place of the
        node's.
        """
        robot, load, known = self.model(), self._load, self.positions(given)
        planned, locked = list(joints or robot.joint_names), robot.tree.selection.locked
        free = [name for name in (*self._free(), *robot.joint_names) if name not in planned]
        moved = {
            name: known[name]
            for name in free
            if name in known and abs(known[name] - locked.get(name, math.inf)) > LOCK_RESOLUTION
        }
        if load is None or (not moved and planned == robot.joint_names):
            return lambda: robot
        variants, configured = self._variants, self._values["locked"]
        chosen = {"joints": planned, "group": None} if joints else self._controlled
        wanted = {name: moved.get(name, locked.get(name, 0.0)) for name in free}

        def variant() -> Robot:
            for other in list(variants):  # loading takes long, and a gripper has few positions
                places = other.tree.selection.locked
                if other.joint_names == planned and all(
                    abs(places[name] - wanted[name]) <= LOCK_RESOLUTION for name in free
                ):
                    return other
            variants.add(other := load(**chosen, locked={**configured, **moved}))
            return other

        return variant

    def warnings(self, robot: Robot, given: Mapping[str, float]) -> list[str]:
        """Warn of joints that are not planned, and may not be where a plan's `robot` has them.

        `given` has the positions in the goal's `start`.
        """
        latest, found = self._readings.latest(), []
        for name, position in robot.tree.selection.locked.items():
            if robot.description.joints[name].mimic:
                continue
            taken = f"is taken to be at {position:g}"
            if name in given and abs(given[name] - position) > self._values["start_tolerance"]:
                found.append(f"joint {name!r} {taken}, and not where `start` has it.")
            if name not in latest:
                if name not in self._values["locked"] and name not in given:
                    found.append(f"joint {name!r} is not measured, and {taken}.")
            elif abs(latest[name].position - position) > self._values["start_tolerance"]:
                found.append(f"joint {name!r} {taken}, but measured at {latest[name].position:g}.")
            elif self._is_stale(latest[name].arrival) and name not in given:
                age = time.monotonic() - latest[name].arrival
                found.append(f"joint {name!r} {taken}, where it was measured {age:.1f} s ago.")
        return found

    def knows_joints(self) -> bool:
        """Ask the controller for its joints, if they matter; false while it has not answered."""
        if self._values["joints"] or self._values["group"]:
            return True
        unanswered = self._asking is not None and not self._asking.done()
        if unanswered and time.monotonic() > self._asked_at + _ASK_AGAIN:  # it may have restarted
            self._parameters.remove_pending_request(self._asking)
            self._asking = None
        if self._asking is None and self._parameters.service_is_ready():
            self._asking = self._parameters.call_async(GetParameters.Request(names=["joints"]))
            self._asked_at = time.monotonic()
        if self._asking is None or not self._asking.done():
            return self._asking is None
        answer = self._asking.result().values
        joints = [name for value in answer for name in value.string_array_value if name]
        if joints and not self._controlled:
            self._controlled = {"joints": joints}
            self._reload()
        return True

    def stale_joints(self) -> list[str]:
        """The planned joints whose position is unknown or old."""
        names, latest = self.model().joint_names, self._readings.latest()
        return [n for n in names if n not in latest or self._is_stale(latest[n].arrival)]

    def state(self) -> MeasuredState:
        return self.state_with_stamps()[0]

    def state_with_stamps(self) -> tuple[MeasuredState, Array]:
        """The planned joints' state, and the stamp of each one's position."""
        names, latest = self.model().joint_names, self._readings.latest()
        if stale := [n for n in names if n not in latest or self._is_stale(latest[n].arrival)]:
            raise GoalError(
                f"joint_states has given no position for {', '.join(stale)} in the last "
                f"{self._values['state_timeout']:g} s. Check the robot's driver and its names.",
                Result.NO_JOINT_STATE,
            )
        return self._readings.state(), np.array([latest[name].stamp for name in names])

    def now(self) -> float:
        return self.clock.now()

    def age(self) -> float:
        """Seconds since the least recent of the planned joints was heard of."""
        latest, names = self._readings.latest(), self.model().joint_names
        heard = (latest[name].arrival if name in latest else -math.inf for name in names)
        return time.monotonic() - min(heard)

    def check_timely(self, state: MeasuredState) -> None:
        """Refuse a state that is stale by its stamp."""
        _check_skew(self.now() - state.stamp, self._values["state_timeout"])

    def check_clock(self) -> None:
        """Refuse a robot whose clock is not the node's: the age of its states would be unknown."""
        self.check_timely(state := self.state())
        _check_skew(min([self.now() - state.stamp, *self._readings.skews()], key=abs), MOST_SKEW)

    def check_same(self, robot: Robot) -> None:
        """Refuse the robot of an earlier plan, if it is no longer this one as it stands."""
        current = self.model().tree.selection.locked
        if robot not in self._variants:
            raise GoalError("the robot's description has changed. Plan again.", Result.NO_ROBOT)
        known = {**current, **self._assumed, **self.measured()}
        if name := self._moved_joint(robot, known):
            then = robot.tree.selection.locked[name]
            raise GoalError(
                f"{name!r} was at {then:.3g} for this plan, and is at {known[name]:.3g}. "
                "Plan again.",
                Result.START_MISMATCH,
            )

    def differs_from(self, robot: Robot) -> bool:
        """Whether the description has changed, or a joint that is not planned has moved."""
        return robot not in self._variants or bool(self._moved_joint(robot, self.measured()))

    def _moved_joint(self, robot: Robot, positions: Mapping[str, float]) -> str | None:
        places, tolerance = robot.tree.selection.locked, self._values["start_tolerance"]
        for name in self._free():
            if name in positions and abs(positions[name] - places[name]) > tolerance:
                return name
        return None

    def _free(self) -> list[str]:
        """The joints that are not planned, and stand wherever they are measured."""
        robot, configured = self.model(), self._values["locked"]
        locked = robot.tree.selection.locked
        return [n for n in locked if n not in configured and not robot.description.joints[n].mimic]

    def _is_stale(self, arrival: float) -> bool:
        return bool(time.monotonic() - arrival > self._values["state_timeout"])

    def _describe(self, load: Callable[..., Robot]) -> None:
        self._load = load
        self._reload()
        if self.robot is None and (self._values["urdf"] or self._values["robot_description"]):
            raise PlannerError(self._fault)  # only a topic can bring a better one

    def _reload(self) -> None:
        if self._load is None:
            return
        try:
            self.robot = self._load(**self._controlled)
            self._assumed = self._loaded(self.robot)
        except PlannerError as error:
            self.robot, self._fault = None, str(error)
            self._node.get_logger().error(self._fault)
            return
        self._variants = WeakSet([self.robot])
        for warning in self.robot.warnings:
            self._node.get_logger().warning(warning)
        self._readings.use(self.robot)


def _check_skew(skew: float, most: float) -> None:
    if abs(skew) > most:
        raise GoalError(
            f"the joint states' stamps are {abs(skew):.3g} s {'behind' if skew > 0 else 'ahead of'}"
            " the planner's clock. In simulation set use_sim_time; between machines, synchronise "
            "the clocks.",
            Result.NO_JOINT_STATE,
        )
