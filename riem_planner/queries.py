"""The public Robot: the model, with the questions that take the planner's parts to answer.

Those parts are built on the model, so it cannot import them. They load when they are first needed.
"""

from collections.abc import Mapping
from typing import Any

from riem_planner.arrays import Array
from riem_planner.model import robot


class Robot(robot.Robot):
    __doc__ = robot.Robot.__doc__

    def inverse_kinematics(
        self, pose: Mapping[str, Any], near: Any = None, **request: Any
    ) -> Array:
        """Find postures that put a frame at a pose, within the joints' ranges and not in collision.

        They come from a few hundred guesses, the same at every call, so one may be missed.

        Args:
            pose: As a request's goal, such as {"frame": "tool0", "position": [x, y, z]}.
            near: Joint positions, in any form of a request's `start`. Without it, the middle of
                the joints' ranges.
            **request: Keys of a request, such as `scene`, `attached`, `keep`, `units` or
                `ignore="collisions"`. An object is picked up with the arm at `near`.

        Returns:
            Shape (postures, n), in rad or m, the nearest first. There is at least one.

        Raises:
            PlannerError: For bad input, or with the reason why no posture will do.
        """
        from riem_planner.checking.postures import postures_for

        return postures_for(self, pose, near, request)

    def collisions(self, q: Any, **request: Any) -> list[tuple[str, str]]:
        """List the pairs of links and objects that touch or overlap in a posture.

        Args:
            q: Joint positions, shape (n,), in rad or m; or any form of a request's `start`.
            **request: The keys `scene`, `attached`, `allowed_contacts` and `units` of a request.
                With `clearance`, pairs that are closer than that are listed too.

        Returns:
            The names of each pair, sorted. The list is empty if the posture is free.
        """
        from riem_planner.checking.postures import collisions_at

        return collisions_at(self, q, request)
