"""Plans for robots with passive joints: how many are found, how fast, and how true they are.

Each system gets seeded random masses, lengths and goals, under three costs. Every plan is judged on
dense samples of its points, by Pinocchio's inverse dynamics.
"""

import argparse
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.interpolate import BPoly

from riem_planner import PlannerError, Robot, Trajectory, plan
from riem_planner.planning.warm_up import warm_up

Case = tuple[Robot, list[float], list[float], float]
"""A robot, a start, a goal, and a duration that is ample."""
Joint = tuple[str, str, str, float, float, str, float, float]
"""Its kind, origin and axis; its range and effort, which is 0 with no motor; and the centre, mass
and moment of inertia of its link."""


def chain(*joints: Joint) -> Robot:
    """A serial robot."""
    parts = ['<link name="0"/>']
    for index, (kind, origin, axis, reach, effort, centre, mass, moment) in enumerate(joints, 1):
        parts.append(
            f'<link name="{index}"><inertial><origin xyz="{centre}"/><mass value="{mass}"/>'
            f'<inertia ixx="{moment}" iyy="{moment}" izz="{moment}" ixy="0" ixz="0" iyz="0"/>'
            f'</inertial></link><joint name="j{index}" type="{kind}"><parent link="{index - 1}"/>'
            f'<child link="{index}"/><origin xyz="{origin}"/><axis xyz="{axis}"/>'
            f'<limit lower="{-reach}" upper="{reach}" effort="{effort}" '
            f'velocity="{3 if kind == "prismatic" else 25}"/></joint>'
        )
    passive = [f"j{index}" for index, joint in enumerate(joints, 1) if not joint[4]]
    return Robot.from_urdf(f'<robot name="chain">{"".join(parts)}</robot>', passive=passive)


def slide(axis: str, reach: float, effort: float, mass: float) -> Joint:
    return "prismatic", "0 0 0", axis, reach, effort, "0 0 0", mass, mass / 100


def rod(below: float, length: float, mass: float, effort: float = 0.0) -> Joint:
    """A uniform rod, whose hinge is so far below the one before."""
    centre, moment = f"0 0 {-length / 2}", mass * length**2 / 12
    return "revolute", f"0 0 {-below}", "0 1 0", 10, effort, centre, mass, moment


def crane(u: Callable[[float], float]) -> Case:
    """A bridge, a trolley, and a rope that sways both ways and is hoisted."""
    sways = [("revolute", "0 0 0", axis, 0.6, 0.0, "0 0 0", 1, 0.01) for axis in ("0 1 0", "1 0 0")]
    axes = slide("1 0 0", 20, u(600), u(200)), slide("0 1 0", 9, u(300), u(50))
    robot = chain(*axes, *sways, ("prismatic", "0 0 0", "0 0 -1", 9, 2500, "0 0 -1", u(100), 2))
    return robot, [0, 0, 0, 0, u(3)], [u(6), u(2), 0, 0, u(2)], 12.0


def hanging_load(u: Callable[[float], float]) -> Case:
    """An arm that turns and reaches, with a load on a gimbal."""
    turn: Joint = "revolute", "0 0 0", "0 0 1", 6, u(40), "0.3 0 0", u(8), 0.3
    gimbal: Joint = "revolute", "0 0 0", "0 1 0", 1, 0.0, "0 0 0", 0.02, 1e-5
    load: Joint = "revolute", "0 0 0", "1 0 0", 1, 0.0, f"0 0 {-u(0.5)}", u(1), 2e-3
    robot = chain(turn, slide("1 0 0", 1.5, u(60), u(2)), gimbal, load)
    return robot, [0, u(0.5), 0, 0], [u(1.5), u(0.7), 0, 0], 4.0


def furuta(u: Callable[[float], float]) -> Case:
    rotor: Joint = "revolute", "0 0 0", "0 0 1", 3, u(0.06), "0.04 0 0", u(0.1), 6e-5
    pole: Joint = "revolute", f"{u(0.09)} 0 0", "1 0 0", 10, 0.0, f"0 0 {-u(0.07)}", u(0.024), 3e-5
    return chain(rotor, pole), [0, 0], [0, np.pi], 2.0


def two_rods(passive: int) -> Callable[[Callable[[float], float]], Case]:
    def make(u: Callable[[float], float]) -> Case:
        upper, effort = u(0.5), u(7)
        rods = (
            rod(0, upper, u(1), effort * passive),
            rod(upper, u(0.5), u(1), effort * (1 - passive)),
        )
        return chain(*rods), [0, 0], [np.pi, 0], 4.0

    return make


def on_a_cart(count: int) -> Callable[[Callable[[float], float]], Case]:
    def make(u: Callable[[float], float]) -> Case:
        lengths = [0.0, *(u(0.4) for _ in range(count))]
        rods = (rod(lengths[index], lengths[index + 1], u(0.3)) for index in range(count))
        goal = [0, np.pi, *[0] * (count - 1)]
        return chain(slide("1 0 0", 1.5, u(50), u(1)), *rods), [0] * (count + 1), goal, 3.5

    return make


SYSTEMS = {
    "crane": crane,
    "hanging-load": hanging_load,
    "cart-pole": on_a_cart(1),
    "furuta": furuta,
    "pendubot": two_rods(1),
    "acrobot": two_rods(0),
    "double-on-cart": on_a_cart(2),
    "triple-on-cart": on_a_cart(3),
}


def passive_share(robot: Robot, trajectory: Trajectory) -> float:
    """The peak torque of the passive joints, over that of the motors."""
    knots = trajectory.times
    curve = BPoly.from_derivatives(knots, np.stack(trajectory.sample(knots)[:3], axis=1))
    times = np.linspace(knots[:-1], knots[1:], 12).ravel()
    peaks = abs(robot.inverse_dynamics(*(curve(times, order) for order in range(3)))).max(axis=0)
    return float(peaks[robot.passive].max() / peaks[~robot.passive].max())


def measure(name: str, count: int) -> str:
    """A system's row of the table."""
    random, seconds, shares, rough = np.random.default_rng(0), [], [], 0
    for _ in range(count):
        robot, start, goal, ample = SYSTEMS[name](lambda size: size * 1.4 ** random.uniform(-1, 1))
        requests: list[dict[str, Any]] = [
            {},
            {"cost": "time"},
            {"cost": "torque", "duration": ample},
        ]
        for keys in requests:
            began = time.process_time()
            try:
                trajectory = plan(robot, start, goal, **keys)
            except PlannerError as error:
                print(f"{name} {keys}: {error}")
                continue
            seconds.append(time.process_time() - began)
            shares.append(passive_share(robot, trajectory))
            rough += any("safe, but" in warning for warning in trajectory.warnings)
    times = f"{np.median(seconds):.2g} | {max(seconds):.2g}" if seconds else " | "
    found = f"{len(seconds)} of {3 * count}"
    return f"| {name} | {found} | {rough} | {times} | {max(shares, default=0):.0e} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("systems", nargs="*", default=list(SYSTEMS), help=", ".join(SYSTEMS))
    parser.add_argument("--count", type=int, default=2, help="Random robots of each system.")
    arguments = parser.parse_args()
    warm_up()
    print("| System | Planned | Rough | Median CPU (s) | Worst CPU (s) | Passive torque |")
    print("| --- " * 6 + "|")
    for name in arguments.systems:
        print(measure(name, arguments.count), flush=True)


if __name__ == "__main__":
    main()
