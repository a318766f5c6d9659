"""Warnings about the parts of a planning scene that a plan does not follow."""

from collections.abc import Iterator

from riem_planner.inputs.values import suggestion
from riem_planner.model.robot import Robot
from riem_planner.request.scene.planning_scene import PlanningScene

_MOST_LISTED = 12


def unused_parts(robot: Robot, scene: PlanningScene, clearance: float) -> Iterator[str]:
    """One warning for each such part. `clearance` is the one that the plan keeps."""
    if scene.robot_name and scene.robot_name != robot.description.name:
        yield (
            f"the scene was made for the robot {scene.robot_name!r}, and this one is "
            f"{robot.description.name!r}. Check that its frames and allowed contacts apply."
        )
    if clearance < scene.padding:
        yield (
            f"the request's clearance of {1e3 * clearance:g} mm replaces the scene's larger "
            f"link_padding of {1e3 * scene.padding:g} mm."
        )
    links = robot.description.links
    for name in (name for name, size in scene.paddings.items() if size and name not in links):
        yield f"the scene pads the link {name!r}, which the URDF lacks. {suggestion(name, links)}"
    if pairs := wanted_but_skipped(robot, scene):
        listed = ", ".join(pairs[:_MOST_LISTED])
        if len(pairs) > _MOST_LISTED:
            listed += f" and {len(pairs) - _MOST_LISTED} more"
        yield (
            "the scene's matrix forbids contacts that are not checked, since the SRDF disables "
            f"them: {listed}. To check them, take them out of the SRDF."
        )


def wanted_but_skipped(robot: Robot, scene: PlanningScene) -> list[str]:
    """The pairs of links that the matrix forbids to touch, and that could come to touch."""
    links, skipped = robot.description.links, robot.semantics.skipped_pairs or ()
    return sorted(
        " and ".join(sorted(pair))
        for pair, may_touch in scene.entries.items()
        if not may_touch and pair in skipped
        if all(links[name].shapes for name in pair) and len(set(map(robot.tree.body_of, pair))) == 2
    )
