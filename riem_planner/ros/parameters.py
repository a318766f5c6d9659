"""Declaring parameters, and the ones by which every node finds its robot."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

from rcl_interfaces.msg import FloatingPointRange, ParameterDescriptor, SetParametersResult
from rclpy.exceptions import ParameterException
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from std_msgs.msg import String

from riem_planner.errors import PlannerError
from riem_planner.inputs.values import blaming, mapping, suggestion
from riem_planner.inputs.yaml_text import parse_yaml
from riem_planner.model.description import GRAVITY
from riem_planner.model.robot import Robot

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)


@dataclass(frozen=True)
class Parameter:
    """The declaration of one of a node's parameters.

    ROS has no mappings, so a mapping is given as YAML text, or as nested parameters.
    """

    name: str
    default: Any
    description: str
    bounds: tuple[float, float] | None = None
    read_only: bool = True


ROBOT_SOURCES = (
    Parameter("urdf", "", "Path or package:// URI of a URDF or xacro file"),
    Parameter("robot_description", "", "A URDF's text. With neither, the topic of this name"),
)
ROBOT_KEYS = (
    Parameter("xacro_args", {}, "Name to value, for a xacro file"),
    Parameter("moveit_config", "", "Package or folder with the SRDF, limits and controllers"),
    Parameter("srdf", "", "Path or package:// URI of an SRDF"),
    Parameter("limits", "", "Path or package:// URI of a MoveIt joint_limits.yaml"),
    Parameter("override_limits", "", "The same, for limits that replace the URDF's"),
    Parameter("joints", [], "The joints that move, in the order of all vectors"),
    Parameter("group", "", "An SRDF group, in place of joints"),
    Parameter("locked", {}, "Joint to position, for the joints that do not move"),
    Parameter("passive", [], "The joints that move but have no motor"),
    Parameter("armature", {}, "Joint to rotor inertia at the joint"),
    Parameter("frames", {}, "Name to a frame that the URDF lacks: parent, position, rpy"),
    Parameter("gravity", list(GRAVITY), "The acceleration of free fall in the root frame"),
    Parameter("payload", {}, "A load that the robot always carries: frame, mass, com, inertia"),
)
PAYLOAD = Parameter(
    "payload", {}, "The load: frame, mass, com, inertia. Set it to grasp", None, False
)
RATE = Parameter("rate", 250.0, "Joint states and torque commands per second", (50.0, 1000.0))


def declare(node: Node, parameters: Iterable[Parameter]) -> dict[str, Any]:
    """Declare the parameters, and return their values."""
    values = {}
    for parameter in parameters:
        with blaming(f"parameter {parameter.name!r}"):
            values[parameter.name] = _declare(node, parameter)
    return values


def unknown_parameters(node: Node, parameters: Iterable[Parameter]) -> list[str]:
    """Warnings about parameters that were given but not declared, which ROS drops in silence."""
    known = {parameter.name: parameter for parameter in parameters}
    mappings = tuple(f"{name}." for name, parameter in known.items() if parameter.default == {})
    return [
        f"the parameter {name!r} is unknown, and has no effect. {suggestion(name, known)}".strip()
        for name in node._parameter_overrides
        if not node.has_parameter(name) and not name.startswith((*mappings, "qos_overrides."))
    ]


def _declare(node: Node, parameter: Parameter) -> Any:
    name, default = parameter.name, parameter.default
    descriptor = ParameterDescriptor(description=parameter.description)
    descriptor.read_only = parameter.read_only
    if parameter.bounds:
        low, high = parameter.bounds
        descriptor.floating_point_range = [FloatingPointRange(from_value=low, to_value=high)]
    # ROS cannot tell the type of an empty list.
    declared = "" if default == {} else [""] if default == [] else default
    try:
        value = node.declare_parameter(name, declared, descriptor).value
    except ParameterException as error:
        raise PlannerError(f"{error.args[0]} (the default is {default!r}).") from None
    if default == []:
        return [item for item in value if item]
    if default == {}:
        nested = {  # rclpy has no public way to see what was given but not declared
            key.removeprefix(f"{name}."): given.value
            for key, given in node._parameter_overrides.items()
            if key.startswith(f"{name}.")
        }
        if name == "frames":
            nested = _by_frame(nested)
        written = parse_yaml(value) or {}
        return {**mapping(written, "its text"), **nested} if nested else written
    return value


def _by_frame(flat: dict[str, Any]) -> dict[str, Any]:
    """From parameters such as `tcp.parent` to a mapping for each frame."""
    frames: dict[str, Any] = {}
    for key, value in flat.items():
        frame, _, field = key.rpartition(".")
        frames.setdefault(frame or field, {})[field] = value
    return frames


def when_payload_is_set(node: Node, use: Callable[[Any], None]) -> None:
    """Call `use` with each new value of `PAYLOAD`, or None. It refuses one by raising."""

    def take(parameters: list[Any]) -> Any:
        try:
            for text in (item.value for item in parameters if item.name == PAYLOAD.name):
                use(parse_yaml(text) or None)
        except PlannerError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)

    node.add_on_set_parameters_callback(take)


def when_described(
    node: Node, values: dict[str, Any], use: Callable[[Callable[..., Robot]], None]
) -> None:
    """Call `use` with a function that loads the robot: now, or when its description is published.

    That function takes further keywords of `Robot.from_urdf`.
    """
    keywords = {key.name: values[key.name] for key in ROBOT_KEYS if values.get(key.name)}
    if values["urdf"] and values["robot_description"]:
        node.get_logger().warning("the parameter 'robot_description' is ignored: 'urdf' is given")
    if values["urdf"]:
        use(partial(Robot.from_urdf, values["urdf"], **keywords))
    elif values["robot_description"]:
        use(partial(Robot.from_description, values["robot_description"], **keywords))
    else:
        node.get_logger().info("no 'urdf' parameter: waiting for the topic robot_description")
        node.create_subscription(
            String,
            "robot_description",
            lambda message: use(partial(Robot.from_description, message.data, **keywords)),
            LATCHED,
        )
