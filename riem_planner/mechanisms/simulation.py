"""One run of a mechanism, and what can be read from it."""

import math
from collections.abc import Callable, Mapping
from functools import cached_property

import numpy as np
import pinocchio as pin
from numpy.typing import ArrayLike

from riem_planner.arrays import Array
from riem_planner.errors import PlannerError, Status
from riem_planner.inputs.values import choice, components, frozen, positive
from riem_planner.mechanisms import sensitivity
from riem_planner.mechanisms.accuracy import StepAccuracy, estimate_accuracy
from riem_planner.mechanisms.assembly import ROUNDING
from riem_planner.mechanisms.equations import Equations, nears_singularity
from riem_planner.mechanisms.integrator import History, integrate
from riem_planner.mechanisms.linearization import Chunk, chunks
from riem_planner.mechanisms.linkage import Linkage
from riem_planner.mechanisms.mechanism import Mechanism, parts_at
from riem_planner.mechanisms.objectives import contribution, measure
from riem_planner.mechanisms.parts import Observable

MAX_VALUES = 20_000_000
"""Steps × (joints + constraint rows). Each takes about 40 bytes."""
METHODS = {"adjoint": sensitivity.adjoint, "direct": sensitivity.direct}


def simulate(
    mechanism: Mechanism,
    *,
    parameters: Mapping[str, float] | None = None,
    duration: float | None = None,
    step: float | None = None,
    progress: Callable[[float], object] | None = None,
) -> "Simulation":
    """Assemble a mechanism and integrate its motion.

    Args:
        mechanism: What to simulate.
        parameters: Name → a value in SI units, in place of the file's.
        duration: In s, in place of the file's.
        step: The time step in s, in place of the file's. It is shortened to divide the duration.
        progress: Called now and then with the share that is done, from 0 to 1.

    Raises:
        PlannerError: For bad input, if the loops cannot be closed, or if a step does not converge.
    """
    linkage = Linkage(*parts_at(mechanism, {} if parameters is None else parameters))
    duration = mechanism.duration if duration is None else positive(duration, "duration")
    step = mechanism.step if step is None else positive(step, "step")
    return _run(linkage, duration, step, progress)


def _run(
    linkage: Linkage, duration: float, step: float, progress: Callable[[float], object] | None
) -> "Simulation":
    most = MAX_VALUES // (len(linkage.joints) + linkage.rows)
    if duration > most * step:
        raise PlannerError(
            f"{duration:g} s in steps of {step:g} s is more than the {most} steps that fit in "
            "memory for this mechanism. Take a longer step or a shorter duration."
        )
    times = np.linspace(0.0, duration, 1 + max(1, math.ceil(duration / step - 1e-9)))
    return Simulation(linkage, integrate(linkage, times, progress))


class Simulation:
    """The motion that `simulate` found: the states of n joints at T times.

    Units are SI, and vectors in space are in the frame of the URDF's root link.

    Attributes:
        joint_names: The n joints, in the order of the columns.
        parameters: Name → the value that this run used.
        step: The time step, in s.
        times: Shape (T,), in s.
        positions: Shape (T, n), in rad or m.
        velocities: Shape (T, n), in rad/s or m/s.
        accelerations: Shape (T, n), in rad/s² or m/s².
    """

    def __init__(self, linkage: Linkage, history: History) -> None:
        self._linkage, self._history = linkage, history
        self.joint_names = tuple(linkage.parts.description.movable)
        self.parameters = dict(linkage.parts.parameters)
        self.step = float(history.times[-1]) / (len(history.times) - 1)
        self.times: Array = frozen(history.times)
        self.positions: Array = frozen(history.q)
        self.velocities: Array = frozen(history.v)
        self.accelerations: Array = frozen(history.a)

    @cached_property
    def objectives(self) -> dict[str, float]:
        """Name → value, for each of the file's objectives."""
        objectives = self._linkage.parts.objectives
        totals = self._gather(lambda c: [[contribution(c, one) for one in objectives.values()]])
        return dict(zip(objectives, totals.sum(axis=0).tolist(), strict=True))

    def gradients(self, method: str = "adjoint") -> Array:
        """Compute the derivative of each objective by each parameter.

        Args:
            method: "adjoint" or "direct". The two agree to rounding.

        Returns:
            One row for each of `objectives` and one column for each of `parameters`, in order.
        """
        sweep, parts = METHODS[choice(method, METHODS, "method")], self._linkage.parts
        if not parts.objectives or not parts.parameters:
            raise PlannerError("gradients need both 'objectives' and 'parameters' in the file.")
        try:
            with np.errstate(all="ignore"):
                found = sweep(Linkage(parts, self._linkage.size, sliders=True), self._history)
        except np.linalg.LinAlgError:
            found = np.array(np.nan)
        if not np.isfinite(found).all():
            raise PlannerError(
                "the gradients are not finite: the motion is too sensitive, or stops in a "
                "singular position. Take a shorter duration.",
                Status.NOT_CONVERGED,
            )
        return found

    def point(self, link: str, at: ArrayLike = (0.0, 0.0, 0.0)) -> Array:
        """Compute the path of a point on a link.

        Args:
            link: The link's name.
            at: The point's x, y, z in the link's frame, in m.

        Returns:
            Shape (T, 3), in m.
        """
        model, frames = self._linkage.model, self._linkage.tree.frames
        frame = frames[choice(link, self._linkage.parts.description.links, "link")]
        offset, data = components(at, "at"), model.createData()
        path = np.empty((len(self.times), 3))
        for node, q in enumerate(self._history.q):
            pin.forwardKinematics(model, data, q)
            path[node] = pin.updateFramePlacement(model, data, frame).act(offset)
        return path

    def reaction(self, closure: str) -> Array:
        """Compute the load that a closure exerts on its `from` link.

        Args:
            closure: The closure's name in the file.

        Returns:
            Shape (T, 6): the force in N, then the moment about the closure's point in N·m.
        """
        names = [one.name for one in self._linkage.parts.closures]
        index = names.index(choice(closure, names, "closure"))
        signals = [Observable(quantity, "closure", index) for quantity in ("force", "moment")]
        return self._gather(lambda chunk: np.hstack([measure(chunk, one) for one in signals]))

    def effort(self, actuator: str) -> Array:
        """Get an actuator's torque or force: the one prescribed, or the one that its motion takes.

        Args:
            actuator: The actuator's name in the file.

        Returns:
            Shape (T,), in N·m or N.
        """
        actuators = self._linkage.parts.actuators
        signal = actuators[choice(actuator, actuators, "actuator")]
        return self._gather(lambda chunk: measure(chunk, signal))[:, 0]

    @cached_property
    def energy(self) -> Array:
        """The sum of kinetic, gravitational and elastic energy, shape (T,), in J."""
        return frozen(self._gather(_energy))

    @cached_property
    def accuracy(self) -> StepAccuracy:
        """An estimate of the error that comes from the step, and a step that will do.

        It takes one more run at twice the step, and further ones at shorter steps if need be.
        """
        duration = float(self.times[-1])
        return estimate_accuracy(self, lambda step: _run(self._linkage, duration, step, None))

    @cached_property
    def warnings(self) -> tuple[str, ...]:
        """Of a step that is too long, joints out of range, singular ends and loops that may jam."""
        joints, rows = self._linkage.parts.description.movable.values(), self._history.q
        equations = Equations(self._linkage)
        found = [
            f"joint {joint.name!r} is outside its range [{joint.lower:g}, {joint.upper:g}] at "
            f"t = {self.times[outside.argmax()]:.6g} s. End stops are not simulated."
            for joint, q in zip(joints, self.positions.T, strict=True)
            if (outside := (q < joint.lower - 1e-9) | (q > joint.upper + 1e-9)).any()
        ]
        found += [
            f"the run {verb} at a singular position, where its accelerations and forces are not "
            "determined and the branch that it follows is in doubt."
            for verb, inside, end in (("starts", 1, 0), ("ends", -2, -1))
            if nears_singularity(*map(equations.spectrum, rows[[inside, end]]))
        ]
        weak = [equations.nearly_redundant(q) for q in rows[[0, len(rows) // 3, -1]]]
        if all(weak):
            found.append(f"{weak[0]} is nearly redundant, and may jam the mechanism. {ROUNDING}")
        return (*found, *filter(None, [self.accuracy.warning]))

    def _gather(self, read: Callable[[Chunk], ArrayLike]) -> Array:
        spans = chunks(self._linkage, len(self.times))
        return np.concatenate([read(Chunk(self._linkage, self._history, span)) for span in spans])


def _energy(chunk: Chunk) -> Array:
    linkage, model = chunk.linkage, chunk.linkage.model
    data = model.createData()
    rigid = [
        pin.computeKineticEnergy(model, data, q, v) + pin.computePotentialEnergy(model, data, q)
        for q, v in zip(chunk.q, chunk.v, strict=True)
    ]
    stiffness, rest, _ = linkage.parts.joint_springs[..., 0]
    lengths = np.linalg.norm(linkage.spring_pairs @ chunk.poses.markers, axis=2)
    stretched = (lengths - linkage.springs[:, 1, 0]) ** 2 @ linkage.springs[:, 0, 0]
    return np.array(rigid) + ((chunk.q - rest) ** 2 @ stiffness + stretched) / 2
