"""Whether 20 s of `excite` gives a better model than 20 s of random moves, in Gazebo.

    python benchmarks/excitation.py [TRIALS [FIRST_SEED]]

The true arm is the bundled one with other masses, centres and inertias. Our controller, which knows
only the URDF, follows each motion at 250 Hz above a floor. The log gets noise of 50 µrad on the
positions, and of 1% of each joint's limit on the effort. `identify` fits it with its defaults, and
the fitted model's torque is compared with the true arm's on 20 s of other random moves.

Random moves join postures from all over the joints' ranges. They are planned once as the default
motion, and once in the least time at 90% of the limits, which is what `excite` uses.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from payloads import altered, write_log

from riem_planner import PlannerError, Robot, excite, plan
from riem_planner.analysis.bags.recording import open_recording
from riem_planner.analysis.identification.fitted_urdf import fitted_urdf
from riem_planner.analysis.identification.fitting import PARTS
from riem_planner.analysis.identification.result import identification
from riem_planner.control.reference import Reference
from riem_planner.control.tracking import Tracker
from riem_planner.gazebo.simulation import GazeboRobot

URDF = "package://riem_planner/urdf/arm.urdf.xacro"
LIMITS = "package://riem_planner/config/arm_limits.yaml"
START, SECONDS, RATE = np.array([0, 0.3, 1.4, 0, 1.44, 0]), 20, 250
BRISK = {"cost": "time", "velocity_scaling": 0.9, "acceleration_scaling": 0.9}
FLOOR = {
    "id": "floor",
    "primitives": [{"type": "box", "dimensions": [3, 3, 0.1]}],
    "primitive_poses": [{"position": [0, 0, -0.06]}],
}


def as_curve(trajectory):
    return Reference(trajectory.times, *trajectory.sample(trajectory.times)[:3])


def random_moves(robot, random, **request):
    """Planned moves between random postures, one after the other, for 20 s or a little more."""
    curve, here = None, START
    while curve is None or curve.end < SECONDS:
        there = random.uniform(robot.limits.lower, robot.limits.upper)
        try:
            move = as_curve(plan(robot, here, there, scene=[FLOOR], **request))
        except PlannerError:  # the posture collides
            continue
        curve, here = move if curve is None else curve.then(move.shifted(curve.end)), there
    return curve


def followed(gazebo, model, curve):
    """Times, positions and torques. A torque is the mean of those held before and after."""
    tracker, times = Tracker(model, RATE), np.arange(0, SECONDS, 1 / RATE)
    gazebo.reset(curve.at(0.0))
    tracker.command(0.0, gazebo.positions, gazebo.velocities)
    tracker.follow(curve)
    positions, torques = [], []
    for time in times:
        positions.append(gazebo.positions)
        torques.append(tracker.command(time, gazebo.positions, gazebo.velocities))
        gazebo.advance(torques[-1], 1000 // RATE)
    return times[1:], np.array(positions[1:]), (np.array(torques[1:]) + torques[:-1]) / 2


def fitted_model(model, run, random, folder):
    times, positions, torques = run
    positions = positions + 5e-5 * random.normal(size=positions.shape)
    torques = torques + 0.01 * model.limits.effort * random.normal(size=torques.shape)
    log = write_log(Path(folder, "log.csv"), model.joint_names, times, positions, torques)
    with open_recording(log, URDF) as recording:
        fit, _ = identification([recording], [recording], PARTS, torque_constants="1")
        return Robot.from_urdf(fitted_urdf(recording, fit, Path(folder)))


def torque_error(model, true, curve):
    """The RMS over all joints, in N·m."""
    states = curve.state(np.arange(0.01, SECONDS, 0.02))
    return np.sqrt(np.mean((model.inverse_dynamics(*states) - true.inverse_dynamics(*states)) ** 2))


def true_arm(random):
    return Robot.from_urdf(altered(URDF, random, masses=0.1, centres=0.01, inertias=0.2))


def main(trials=3, first=0):
    model = Robot.from_urdf(URDF, limits=LIMITS)
    motion = excite(model, START, duration=SECONDS, scene=[FLOOR])
    print(f"excite took {motion.solve_time:.1f} s\n")
    print("| Seed | The URDF | `excite` | Random moves | Fastest random moves |")
    print("| --- " * 5 + "|")
    rows = []
    for seed in range(first, first + trials):
        random = np.random.default_rng(seed)
        true, others = true_arm(random), random_moves(model, random)
        gazebo = GazeboRobot(true)
        curves = as_curve(motion), random_moves(model, random), random_moves(model, random, **BRISK)
        with tempfile.TemporaryDirectory() as folder:
            fits = [fitted_model(model, followed(gazebo, model, c), random, folder) for c in curves]
        rows.append([torque_error(one, true, others) for one in (model, *fits)])
        print(f"| {seed} | {' | '.join(f'{error:.3f}' for error in rows[-1])} |", flush=True)
    print(f"| Mean | {' | '.join(f'{error:.3f}' for error in np.mean(rows, axis=0))} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
