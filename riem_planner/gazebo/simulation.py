"""Gazebo's physics, stepped from this process."""

import os
import tempfile
from pathlib import Path
from typing import Any

import gz.common5  # These two register types that gz.sim8 needs.
import gz.math7
import gz.sim8
import numpy as np
from numpy.typing import ArrayLike

from riem_planner.arrays import Array
from riem_planner.errors import PlannerError
from riem_planner.gazebo.world import world_sdf
from riem_planner.model.robot import Robot


class GazeboRobot:
    """A robot in Gazebo, driven by joint torques. Vectors follow `robot.joint_names`.

    Gazebo clamps each torque to its limit, and has no rotor inertia. It never frees a world, so
    make one simulation for a robot and `reset` it.
    """

    def __init__(self, robot: Robot, step: float = 0.001) -> None:
        count = len(robot.joint_names)
        self.positions: Array = np.clip(np.zeros(count), robot.limits.lower, robot.limits.upper)
        self.velocities: Array = np.zeros(count)
        self._torques: list[float] = []
        self._joints: list[Any] = []
        self._must_reset, self._steps_left = True, 0
        self._failure: BaseException | None = None

        sdf, self.warnings = world_sdf(robot, step)
        os.environ.setdefault("GZ_IP", "127.0.0.1")  # nothing here needs Gazebo's own transport
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "world.sdf")
            path.write_text(sdf)
            self._fixture = gz.sim8.TestFixture(str(path))
        self._fixture.on_pre_update(self._before_step)
        self._fixture.on_post_update(self._after_step)
        self._fixture.finalize()

    def reset(self, positions: ArrayLike, velocities: ArrayLike = 0.0) -> None:
        """Put the joints in this state."""
        self.positions, self.velocities = self._finite(positions), self._finite(velocities)
        self._must_reset = True

    def advance(self, torques: ArrayLike, steps: int = 1) -> None:
        """Apply constant torques for some physics steps."""
        self._torques, self._steps_left = self._finite(torques).tolist(), steps
        self._fixture.server().run(True, steps, False)
        if self._failure is not None:
            raise self._failure
        if self._steps_left:  # Gazebo returns without a word
            raise PlannerError("Gazebo has stopped, or could not load the world; see its log.")

    def _finite(self, values: ArrayLike) -> Array:
        vector = np.array(np.broadcast_to(values, self.positions.shape), dtype=float)
        if not np.isfinite(vector).all():
            raise PlannerError(f"Gazebo needs finite numbers, not {vector}.")
        return vector

    def _before_step(self, _info: Any, world: Any) -> None:
        if not self._joints:
            entity = gz.sim8.World(gz.sim8.world_entity(world)).model_by_name(world, "robot")
            for index in range(len(self.positions)):
                joint = gz.sim8.Joint(gz.sim8.Model(entity).joint_by_name(world, f"joint_{index}"))
                joint.enable_position_check(world, True)
                joint.enable_velocity_check(world, True)
                self._joints.append(joint)
        if self._must_reset:
            for joint, q, v in zip(self._joints, self.positions, self.velocities, strict=True):
                joint.reset_position(world, [q])
                joint.reset_velocity(world, [v])
            self._must_reset = False
        for joint, torque in zip(self._joints, self._torques, strict=True):
            joint.set_force(world, [torque])

    def _after_step(self, _info: Any, world: Any) -> None:
        try:
            self._steps_left -= 1
            if self._steps_left == 0:
                self.positions = np.array([joint.position(world)[0] for joint in self._joints])
                self.velocities = np.array([joint.velocity(world)[0] for joint in self._joints])
        except BaseException as error:  # one that reached Gazebo would abort the process
            self._failure = error
