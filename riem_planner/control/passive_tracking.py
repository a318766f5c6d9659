"""The tracking law for a robot with passive joints."""

from typing import NamedTuple

import numpy as np

from riem_planner.arrays import Array
from riem_planner.constraints.passive_torque import tolerated
from riem_planner.control.motor_gains import MotorGains, balancing_gains, tracking_gains
from riem_planner.control.reference import Reference, standstill
from riem_planner.control.stopping import halt
from riem_planner.control.tracking import MAX_GAP, Tracker
from riem_planner.errors import PlannerError
from riem_planner.model.equilibria import (
    START_TOLERANCE,
    nearest_equilibrium,
    swing_rates,
    unbalanced,
)
from riem_planner.model.robot import Robot

LOST = 0.7
"""How far from the trajectory a joint may be before the gains are given up, in rad or m."""
_SWING_MULTIPLE, _LEAST_SWING, _MOST_BANDWIDTH = 1.5, 1.5, 0.4
"""The gains' bandwidth is this multiple of the slowest swing, taken as at least so many rad/s. It
is at most the last share of that of computed torque."""
_CAUGHT = 0.1
"""An equilibrium is held once the robot is this near it, in rad or m, and swings no further."""
_CATCH_PERIOD = 0.1
_SPRING_SHARE = 0.7
"""Of a motor's limit. The rest is left for damping."""
_MOST_MISSING, _SAMPLES = 0.03, 64
"""A trajectory is refused if its mean passive torque is this share of the peak torques at work."""


class _Schedule(NamedTuple):
    """Gains, and when their time 0 is."""

    gains: MotorGains
    start: float


class PassiveTracker(Tracker):
    """Planned torque plus Riccati feedback, on the motors alone. At the end it balances.

        u = u*(t + Δt/2) + K(t) (e, ė) + d

    d is the torque that the model lacks at the motors, as the measured accelerations show it.

    Such a robot cannot stop in a straight line. So to brake, the motors act as springs and dampers
    toward the end of that line, which takes the energy out of any swing. Once the robot is near an
    equilibrium and slow, it is balanced there.
    """

    def __init__(self, robot: Robot, rate: float) -> None:
        super().__init__(robot, rate)
        self._motors = ~robot.passive
        self._schedule: _Schedule | None = None
        """None while it brakes."""
        self._swept: Reference | None = None
        self._last: tuple[Array, Array, Array] | None = None
        self._bandwidth = self._tried_at = 0.0
        self._springs = self._dampers = self._holding = np.zeros(len(self._motors))

    def check(self, reference: Reference, start: float | None = None) -> None:
        super().check(reference, start)
        robot, end = self.robot, reference.positions[-1]
        if self._schedule is None:
            raise PlannerError("the passive joints still swing. Wait until they rest")
        if why := unbalanced(robot, end, START_TOLERANCE):
            raise PlannerError(f"it ends in no equilibrium: {why}")
        balancing_gains(robot, end, self._period, self._bandwidth)
        states = reference.state(np.linspace(reference.times[0], reference.end, _SAMPLES + 2)[1:-1])
        missing = abs(robot.inverse_dynamics(*states)).mean(axis=0)
        at_ends = abs(robot.gravity_torque(reference.positions[[0, -1]])).max(axis=0)
        allowed = tolerated(robot, *states, _MOST_MISSING) + at_ends
        if (missing > allowed).any():
            name = robot.joint_names[int((missing / allowed).argmax())]
            raise PlannerError(
                f"it needs a motor on the passive joint {name!r}. Plan it with the same 'passive' "
                "and payload as the controller has"
            )

    def follow(self, reference: Reference, start: float | None = None) -> None:
        """From rest, this finds the gains at once. In motion the old ones steer until `sweep`."""
        assert self.reference is not None
        resting = self._time >= self.start + self.reference.end
        self.check(reference, start)
        self.reference, self.start = reference, self._time if start is None else start
        if resting:
            self.sweep(reference)

    def sweep(self, reference: Reference) -> None:
        """Find the gains for the trajectory that is being followed. Any thread may call this."""
        if self._swept is not reference:
            start = self.start
            gains = tracking_gains(self.robot, reference, self._period, self._bandwidth)
            if reference is self.reference:
                self._schedule, self._swept = _Schedule(gains, start), reference

    def carry(self, robot: Robot) -> None:
        """As for any robot. The balance is found anew, since the load may have moved it."""
        super().carry(robot)
        if self._schedule is not None and self.reference is not None:
            q = self.reference.positions[-1]
            self.brake(q, 0 * q)

    def brake(self, q: Array, v: Array) -> None:
        """Give the trajectory up. Balance if the robot is nearly at rest, and else damp it."""
        robot = self.robot
        self.reference, self.start, self._schedule = halt(robot, q, v), self._time, None
        hanging = _hanging(robot, self.reference.positions[-1])
        rate = max(abs(swing_rates(robot, hanging)).min(), _LEAST_SWING)
        self._bandwidth = min(_SWING_MULTIPLE * rate, _MOST_BANDWIDTH * self._omega)
        # The inertia that a motor feels while the other joints give way. More would be unstable.
        lightest = 1 / np.linalg.inv(robot.mass_matrix(hanging)).diagonal()
        most = self._omega * lightest
        self._dampers = np.minimum(self._bandwidth * robot.mass_matrix(hanging).diagonal(), most)
        self._springs = self._bandwidth / 2 * self._dampers
        self._holding = robot.gravity_torque(hanging)
        self._catch(q, v)

    def command(self, time: float, q: Array, v: Array) -> Array:
        if self.reference is None or time < self._time:  # a simulation was restarted
            self.reference, self._disturbance = None, np.zeros(len(q))
        broken_off = self.reference is None or time > self._time + MAX_GAP
        elapsed, self._time, self._measured = time - self._time, time, q
        if broken_off:
            self.brake(q, v)
        elif self._schedule is None:
            if time > self._tried_at + _CATCH_PERIOD:
                self._catch(q, v)
        elif abs(self._errors(q, v)[0]).max() > LOST:
            self.brake(q, v)
        else:
            self._learn(q, v, elapsed)
        limit = np.where(self._motors, self.robot.limits.effort, 0.0)
        wanted = self._steering(q, v) if self._schedule else self._damping(q, v, limit)
        torque = np.clip(wanted, -limit, limit) + 0.0
        self._last = q, v, torque
        return np.asarray(torque)

    def _errors(self, q: Array, v: Array) -> Array:
        """[position or velocity, joint]."""
        assert self.reference is not None
        t = self._time - self.start
        return np.array([self.reference.at(t) - q, self.reference.at(t, 1) - v])

    def _steering(self, q: Array, v: Array) -> Array:
        assert self.reference is not None and self._schedule is not None
        middle = self.reference.state(self._time - self.start + self._period / 2)
        torque, (gains, start) = self.robot.inverse_dynamics(*middle), self._schedule
        torque[self._motors] += gains.at(self._time - start) @ self._errors(q, v).ravel()
        return np.asarray(torque + self._disturbance)

    def _damping(self, q: Array, v: Array, limit: Array) -> Array:
        error, rate = self._errors(q, v)
        holding = self._holding + self._disturbance
        most = np.maximum(_SPRING_SHARE * limit, abs(holding) * (abs(holding) < limit))
        spring = np.clip(holding + self._springs * error, -most, most)
        return np.asarray(spring + self._dampers * rate)

    def _learn(self, q: Array, v: Array, elapsed: float) -> None:
        """Move d toward what the motors gave, less what the model needed for the last period."""
        if self._last is None or not 0 < elapsed <= 4 * self._period:
            return
        before, speeds, given = self._last
        needed = self.robot.inverse_dynamics(
            (before + q) / 2, (speeds + v) / 2, (v - speeds) / elapsed
        )
        lacking = (given - needed) * self._motors
        self._disturbance = self._disturbance + elapsed * self._omega * (
            lacking - self._disturbance
        )

    def _catch(self, q: Array, v: Array) -> None:
        """Balance at the nearest equilibrium, if the robot is nearly at rest there."""
        robot, self._tried_at = self.robot, self._time
        if abs(v).max() > _CAUGHT * self._bandwidth / _SWING_MULTIPLE:
            return
        rest = nearest_equilibrium(robot, q)
        if rest is None or abs(rest - q).max() > _CAUGHT:
            return
        try:
            gains = balancing_gains(robot, rest, self._period, self._bandwidth)
        except PlannerError:
            return
        self.reference, self.start = standstill(rest), self._time - standstill(rest).end
        self._schedule = _Schedule(gains, self._time)


def _hanging(robot: Robot, q: Array) -> Array:
    """The posture with its passive joints at a nearby equilibrium, or else as they are."""
    rest = nearest_equilibrium(robot, q)
    return q if rest is None else rest
