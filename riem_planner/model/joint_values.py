"""Reading one value for each joint, from a list, from joints by name, or from an SRDF state."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from riem_planner.arrays import Array
from riem_planner.errors import PlannerError
from riem_planner.inputs.values import (
    LARGEST,
    choice,
    coordinate,
    non_negative,
    quote,
    sequence,
    suggestion,
)
from riem_planner.model.robot import Robot
from riem_planner.model.selection import LOCK_MARGIN

FREE = "free"


def _is_free(value: object) -> bool:
    return isinstance(value, str) and value == FREE


@dataclass
class JointReader:
    """Reads a request's vectors for one robot. It is the context in which all fields are read.

    Attributes:
        degrees: Whether angles that state no unit are in degrees.
        warnings: The request's warnings so far. Readers add to it.
        start: The joint positions at the start, once they have been read.
    """

    robot: Robot
    degrees: bool
    warnings: list[str] = field(default_factory=list)
    start: Array | None = None

    def positions(
        self, value: object, what: str, *, free: bool = False, others: Array | None = None
    ) -> Array:
        """Read joint positions, in rad or m.

        With `free`, that word gives NaN. `others` gives the joints that an SRDF state leaves out.
        """
        if isinstance(value, str) and not (free and value == FREE):
            return self._named_state(value, what, others)
        if isinstance(value, Mapping):
            value = {
                name: item
                for name, item in value.items()
                if not self._agrees_with_lock(name, item, what)
            }
        return self._coordinates(value, what, free, None)

    def rates(self, value: object, what: str, *, free: bool = False) -> Array:
        """Read velocities or accelerations. Joints that are not named get 0, as all do for None."""
        if value is None:
            return np.zeros(len(self.robot.angular))
        return self._coordinates(value, what, free, 0.0)

    def weights(self, value: object, what: str) -> Array:
        """Read one weight for all joints, or one each, and give one for each joint."""
        if isinstance(value, (Mapping, list, tuple)) or getattr(value, "shape", ()) != ():
            named = zip(self.robot.joint_names, self._items(value, what, None), strict=True)
            return np.array([non_negative(item, f"{what} of {name!r}") for name, item in named])
        return np.full(len(self.robot.angular), non_negative(value, what))

    def _coordinates(self, value: object, what: str, free: bool, default: float | None) -> Array:
        if free and _is_free(value):
            return np.full(len(self.robot.angular), np.nan)
        items = self._items(value, what, default)
        if not self.degrees and all(type(x) is float and abs(x) <= LARGEST for x in items):
            return np.array(items)
        return np.array(
            [
                math.nan
                if free and _is_free(item)
                else coordinate(item, f"{what} of {name!r}", angular=angular, degrees=self.degrees)
                for name, angular, item in zip(
                    self.robot.joint_names, self.robot.angular.tolist(), items, strict=True
                )
            ]
        )

    def _items(self, value: object, what: str, default: float | None) -> list[Any]:
        names = self.robot.joint_names
        if not isinstance(value, Mapping):
            items = sequence(value, what)
            if len(items) != len(names):
                raise PlannerError(
                    f"{what} has {len(items)} values, but {len(names)} joints are planned: "
                    f"{', '.join(names)}. Give one value each, or choose others with 'joints'."
                )
            return items
        for name in value:
            if name in names:
                continue
            if name in self.robot.description.joints:
                raise PlannerError(
                    f"{what} names {name!r}, which is not planned. Name only: {', '.join(names)}."
                )
            raise PlannerError(
                f"{what} names the unknown joint {quote(name)}. {suggestion(name, names)}"
            )
        if default is None and (missing := [name for name in names if name not in value]):
            raise PlannerError(f"{what} has no value for {', '.join(missing)}. Give every joint.")
        return [value.get(name, default) for name in names]

    def _agrees_with_lock(self, name: Any, item: object, what: str) -> bool:
        """Whether a joint is locked, and may be dropped. Asking it to be elsewhere is an error."""
        lock = self.robot.tree.selection.locked.get(name)
        if lock is None:
            return False
        angular = self.robot.description.joints[name].angular
        position = coordinate(item, f"{what} of {name!r}", angular=angular, degrees=self.degrees)
        if abs(position - lock) > 1e-4:
            raise PlannerError(
                f"{what} puts {name!r} at {position:g}, but it is not planned and stays at "
                f"{lock:g}. Add it to 'joints', or give its position in 'locked'."
            )
        return True

    def _named_state(self, name: str, what: str, others: Array | None) -> Array:
        names, states = self.robot.joint_names, self.robot.semantics.states
        if not states:
            raise PlannerError(
                f"{what} is the text {quote(name)}. Give a list of joint positions, or an 'srdf' "
                "that has a group_state of that name."
            )
        choice(name, {state.name: None for state in states}, f"{what} state")
        namesakes = [state for state in states if state.name == name]
        positions: dict[str, float] = {}
        for state in namesakes:
            for joint, value in state.positions.items():
                if positions.setdefault(joint, value) != value and joint in names:
                    groups = ", ".join(repr(state.group) for state in namesakes)
                    raise PlannerError(
                        f"the SRDF's states named {name!r}, of the groups {groups}, disagree "
                        f"about {joint!r}. Rename one, or give {what} as joint positions."
                    )
        missing = [joint for joint in names if joint not in positions]
        if missing and (others is None or missing == names):
            raise PlannerError(
                f"{what}: the state {name!r} has no value for {', '.join(missing)}. "
                f"To plan its joints alone, give group: {namesakes[0].group}."
            )
        if missing:
            self.warnings.append(
                f"{what}: the state {name!r} leaves {', '.join(missing)} as at the start."
            )
        for joint, lock in self.robot.tree.selection.locked.items():
            if abs(positions.get(joint, lock) - lock) > LOCK_MARGIN:
                self.warnings.append(
                    f"{what}: the state {name!r} puts {joint!r} at {positions[joint]:g}, but it "
                    f"is not planned and stays at {lock:g}."
                )
        fallback = np.zeros(len(names)) if others is None else others
        return np.array([positions.get(j, rest) for j, rest in zip(names, fallback, strict=True)])
