"""The sections of a mechanism file → Parts."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pinocchio as pin

from riem_planner.arrays import Array
from riem_planner.errors import PlannerError
from riem_planner.inputs import values
from riem_planner.inputs.values import blaming, choice, mapping, record
from riem_planner.mechanisms import curves
from riem_planner.mechanisms.formulas import DualReader
from riem_planner.mechanisms.parts import (
    Body,
    Closure,
    DesignObjective,
    Drive,
    Marker,
    Motor,
    Observable,
    Parts,
    Spring,
    Start,
)
from riem_planner.model.description import Description
from riem_planner.model.loading.urdf_elements import INERTIA_KEYS, inertia_tensor

SECTIONS = ("links", "joints", "closures", "springs", "actuators", "initial", "objectives")
MOTION = ("position", "velocity", "acceleration")
MAX_ENTRIES = 200
_QUANTITIES = (*MOTION, "force", "moment", "effort")
_JOINT_SPRING = ("stiffness", "rest", "damping")


def read_parts(
    document: Mapping[str, Any], description: Description, parameters: Mapping[str, float]
) -> Parts:
    """What a file's sections say at these values of its parameters."""
    return _MechanismReader(document, description, parameters).read()


class _MechanismReader:
    def __init__(
        self, document: Mapping[str, Any], description: Description, parameters: Mapping[str, float]
    ) -> None:
        self.document, self.formulas = document, DualReader(parameters)
        self.movable = description.movable
        self.indices = {name: index for index, name in enumerate(self.movable)}
        springs = [(0.0, 0.0, joint.damping) for joint in self.movable.values()]
        position, velocity = self._initial()
        self.parts = Parts(
            replace(description, links=dict(description.links), joints=dict(description.joints)),
            dict(parameters),
            values.components(document.get("gravity", (0.0, 0.0, -9.81)), "gravity"),
            origins={},
            bodies={},
            joint_springs=self.formulas.constant(np.transpose(springs)),
            position=position,
            velocity=velocity,
        )

    def read(self) -> Parts:
        self._mimics()
        self._each("link", self._link)
        self._each("joint", self._joint)
        self._each("closure", self._closure)
        self._each("spring", self._spring)
        self._each("actuator", self._actuator)
        self._each("objective", self._objective)
        self.parts.warnings += [
            f"parameter {name!r} is used nowhere."
            for name in self.parts.parameters
            if name not in self.formulas.used
        ]
        return self.parts

    def _each(self, noun: str, read: Callable[[str, object], None]) -> None:
        entries = mapping(self.document.get(f"{noun}s", {}), f"{noun}s")
        if len(entries) > MAX_ENTRIES:
            raise PlannerError(f"there are {len(entries)} {noun}s; the limit is {MAX_ENTRIES}.")
        for name, entry in entries.items():
            with blaming(f"{noun} {values.quote(name)}"):
                read(name, entry)

    def _index(self, joint: object) -> int:
        return self.indices[choice(joint, self.indices, "moving joint")]

    def _initial(self) -> tuple[Start, Start]:
        keys = ("position", "guess", "velocity")
        initial = record(self.document.get("initial", {}), "initial", (), keys)
        held, guessed, rates = (mapping(initial.get(key, {}), f"initial {key}") for key in keys)
        if both := [name for name in held if name in guessed]:
            raise PlannerError(f"joint {both[0]!r} has both a position and a guess. Keep one.")

        def start(given: Mapping[str, Any], exact: Mapping[str, Any]) -> Start:
            wanted = self.formulas.constant(np.zeros(len(self.movable)))
            for name, value in given.items():
                index = self._index(name)
                wanted[index] = self.formulas.scalar(
                    value, f"joint {name!r}", angular=self.movable[name].angular
                )
            return Start(wanted, tuple(self.indices[name] for name in exact))

        with blaming("initial"):
            return start({**held, **guessed}, held), start(rates, rates)

    def _mimics(self) -> None:
        for index, (name, joint) in enumerate(self.movable.items()):
            if joint.mimic is None:
                continue
            gearing = np.eye(len(self.movable))[index]
            if joint.mimic.leader in self.indices:
                gearing[self.indices[joint.mimic.leader]] = -joint.mimic.multiplier
            offset = curves.polynomial(self.formulas.constant(joint.mimic.offset))
            self.parts.drives.append(Drive(f"the mimic joint {name!r}", index, gearing, offset))

    def _link(self, name: str, entry: object) -> None:
        links, formulas = self.parts.description.links, self.formulas
        link = links[choice(name, links, "link")]
        given = record(entry, "entry", (), ("mass", "com", "inertia"))
        mass = formulas.non_negative(given.get("mass", link.mass), "mass")
        centre = formulas.vector(given.get("com", link.centre), "com")
        tensor = formulas.constant(link.tensor)
        for key, value in record(given.get("inertia", {}), "inertia", (), INERTIA_KEYS).items():
            row, column = ("xyz".index(letter) for letter in key[1:])
            tensor[row, column] = tensor[column, row] = formulas.scalar(value, key)
        checked = inertia_tensor(tensor[..., 0][np.triu_indices(3)].tolist())
        links[name] = replace(link, mass=mass[0], centre=centre[:, 0].copy(), tensor=checked)
        self.parts.bodies[name] = Body(mass, centre, tensor)

    def _joint(self, name: str, entry: object) -> None:
        joints = self.parts.description.joints
        joint = joints[choice(name, joints, "joint")]
        given = record(entry, "entry", (), ("origin", *_JOINT_SPRING))
        if "origin" in given:
            origin = self.parts.origins[name] = self.formulas.vector(given["origin"], "origin")
            placement = pin.SE3(joint.placement.rotation, origin[:, 0].copy())
            joints[name] = replace(joint, placement=placement)
        for row, key in enumerate(_JOINT_SPRING):
            if key in given:
                self.parts.joint_springs[row, self._index(name)] = (
                    self.formulas.scalar(given[key], key, angular=joint.angular)
                    if key == "rest"
                    else self.formulas.non_negative(given[key], key)
                )

    def _mark(self, marker: Marker) -> int:
        self.parts.markers.append(marker)
        return len(self.parts.markers) - 1

    def _place(self, given: object, what: str, axes: Array | None = None) -> list[int]:
        """The markers of a point in a link, and of `axes` in the frame that `rpy` turns."""
        optional = ("at",) if axes is None else ("at", "rpy")
        place = record(
            {"link": given} if isinstance(given, str) else given, what, ["link"], optional
        )
        link = choice(place["link"], self.parts.description.links, "link")
        markers = [self._mark(Marker(link, self.formulas.vector(place.get("at", [0] * 3), "at")))]
        if axes is not None:
            angles = self.formulas.vector(place.get("rpy", [0] * 3), "rpy", angular=True)
            if angles[:, 1:].any():
                raise PlannerError("rpy cannot depend on a parameter.")
            for axis in axes @ pin.rpy.rpyToMatrix(*angles[:, 0]).T:
                markers.append(self._mark(Marker(link, self.formulas.constant(axis), False)))
        return markers

    def _pairs(self, given: Mapping[str, Any], axes: Array | None = None) -> list[tuple[int, int]]:
        first, second = (self._place(given[end], f"{end!r}", axes) for end in ("from", "to"))
        link = self.parts.markers[first[0]].link
        if link == self.parts.markers[second[0]].link:
            raise PlannerError(f"both ends are on link {link!r}. Name two links.")
        return list(zip(first, second, strict=True))

    def _closure(self, name: str, entry: object) -> None:
        given = record(entry, "entry", ("type", "from", "to"), ("axis",))
        kind = choice(given["type"], ("point", "revolute", "weld"), "type")
        if ("axis" in given) != (kind == "revolute"):
            raise PlannerError("a revolute closure needs an 'axis', and the others take none.")
        axes = np.eye(3) if kind == "weld" else None
        if kind == "revolute":
            axis = values.components(given["axis"], "axis")
            if (length := np.linalg.norm(axis)) < 1e-9:
                raise PlannerError("its axis is zero. Give a direction, such as [0, 0, 1].")
            axes = axis[None] / length
        self.parts.closures.append(Closure(name, tuple(self._pairs(given, axes))))

    def _spring(self, name: str, entry: object) -> None:
        keys = ("stiffness", "length", "damping")
        given = record(entry, "entry", ("from", "to"), keys)
        if ("stiffness" in given) != ("length" in given) or len(given) == 2:
            raise PlannerError("give 'stiffness' and its natural 'length', or 'damping', or all.")
        constants = np.array([self.formulas.non_negative(given.get(key, 0), key) for key in keys])
        self.parts.springs.append(Spring(name, self._pairs(given)[0], constants))

    def _actuator(self, name: str, entry: object) -> None:
        parts = self.parts
        given = record(entry, "entry", ("joint",), ("effort", "motion"))
        joint = self._index(given["joint"])
        if len(given) != 2:
            raise PlannerError("give either 'effort' or 'motion'.")
        if "effort" in given:
            parts.actuators[name] = Observable("effort", "motor", len(parts.motors))
            parts.motors.append(Motor(joint, curves.read_effort(given["effort"], self.formulas)))
            return
        if other := next((drive for drive in parts.drives if drive.joint == joint), None):
            raise PlannerError(f"{other.label} already sets this joint's motion.")
        angular = self.movable[given["joint"]].angular
        curve = curves.read_motion(given["motion"], self.formulas, angular=angular)
        parts.actuators[name] = Observable("effort", "drive", len(parts.drives))
        gearing = np.eye(len(self.movable))[joint]
        parts.drives.append(Drive(f"the motion of actuator {name!r}", joint, gearing, curve))
        if joint not in parts.position.held:
            parts.position.wanted[joint] = self.formulas.constant(curve.values(np.zeros(1))[0])

    def _objective(self, name: str, entry: object) -> None:
        given = record(entry, "entry", (), (*_QUANTITIES, "target", "weight", "when"))
        quantities = [key for key in _QUANTITIES if key in given]
        if len(quantities) != 1:
            raise PlannerError(f"give exactly one of {', '.join(_QUANTITIES)}.")
        subjects = given[quantities[0]]
        subjects = subjects if isinstance(subjects, list) else [subjects]
        if not values.sequence(subjects, quantities[0], MAX_ENTRIES):
            raise PlannerError(f"{quantities[0]} names nothing.")
        signals = tuple(self._signal(quantities[0], subject) for subject in subjects)
        joints = list(self.movable.values())
        angular = all(s.source == "joint" and joints[s.index].angular for s in signals)
        count = sum(signal.width for signal in signals)
        target = given.get("target", [0] * count)
        target = target if isinstance(target, list) else [target]
        self.parts.objectives[name] = DesignObjective(
            signals,
            self.formulas.vector(target, "target", count, angular=angular),
            values.number(given.get("weight", 1), "weight"),
            choice(given.get("when", "integral"), ("integral", "final"), "'when'") == "final",
        )

    def _signal(self, quantity: str, subject: object) -> Observable:
        if quantity == "effort":
            return self.parts.actuators[choice(subject, self.parts.actuators, "actuator")]
        if quantity not in MOTION:
            names = [closure.name for closure in self.parts.closures]
            return Observable(quantity, "closure", names.index(choice(subject, names, "closure")))
        if isinstance(subject, Mapping):
            return Observable(quantity, "marker", self._place(subject, quantity)[0])
        return Observable(quantity, "joint", self._index(subject))
