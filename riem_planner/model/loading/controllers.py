"""The trajectory controllers that a MoveIt configuration lists, and the choice among them."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from riem_planner.inputs.values import flag, mapping, sequence
from riem_planner.model.loading.limit_files import nested_section

ACTION = "follow_joint_trajectory"


@dataclass(frozen=True)
class Controller:
    """A controller that follows joint trajectories. Its action is at `name`/`action`."""

    name: str
    joints: tuple[str, ...]
    action: str = ACTION
    default: bool = False


def listed_controllers(document: Mapping[Any, Any]) -> list[Controller]:
    """Read a file of MoveIt's controller manager, in the form of ROS 2 or of ROS 1."""
    entries: list[tuple[object, object]] = []
    if section := nested_section(document, "controller_names"):
        names = sequence(section["controller_names"] or (), "controller_names")
        entries = [(name, section.get(str(name))) for name in names]
    elif section := nested_section(document, "controller_list"):
        listed = sequence(section["controller_list"] or (), "controller_list")
        entries = [(mapping(entry, "a controller").get("name") or "", entry) for entry in listed]
    found = []
    for name, entry in entries:
        given = mapping(entry, f"the controller {name!r}")
        if given.get("type") == "FollowJointTrajectory":
            action = str(given.get("action_ns") or ACTION).strip("/")
            default = flag(given.get("default", False), "default")
            found.append(Controller(str(name).rstrip("/"), _joints(name, given), action, default))
    return found


def managed_controllers(document: Mapping[Any, Any]) -> Iterator[Controller]:
    """Read a file of ros2_control's controller manager."""
    section = nested_section(document, "controller_manager") or {}
    for name, entry in _parameters(section, "controller_manager").items():
        if isinstance(entry, Mapping) and str(entry.get("type")).endswith("TrajectoryController"):
            yield Controller(name, _joints(name, _parameters(section, name)))


def choose_controller(
    controllers: Sequence[Controller], joints: Collection[str] = ()
) -> Controller | None:
    """Pick the arm's controller: of those that have all of `joints`, the one with the most.

    Among equals it is the default one. There is none if that leaves several, as with two arms.
    """
    able = [one for one in controllers if set(joints) <= set(one.joints)]
    best = max(((len(one.joints), one.default) for one in able), default=None)
    chosen = [one for one in able if (len(one.joints), one.default) == best]
    return chosen[0] if len(chosen) == 1 else None


def _parameters(section: Mapping[Any, Any], node: str) -> Mapping[Any, Any]:
    body = mapping(section.get(node) or {}, node)
    return mapping(body.get("ros__parameters") or {}, f"the parameters of {node}")


def _joints(name: object, given: Mapping[Any, Any]) -> tuple[str, ...]:
    return tuple(map(str, sequence(given.get("joints") or (), f"the joints of {name!r}")))
