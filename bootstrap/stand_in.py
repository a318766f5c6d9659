"""Stand-ins for the packages of ROS types that the nodes use, and for which PyPI has no wheel.

They are written into the workspace of ./run, and are no packages of this repository, so that no
other build can find them and hide the real ones. Their fields, and so their type hashes, are
Jazzy's.
"""

from __future__ import annotations

import re
from pathlib import Path

from bootstrap.stand_in_control import CONTROL_MSGS
from bootstrap.stand_in_moveit import MOVEIT_MSGS, OBJECT_RECOGNITION_MSGS, OCTOMAP_MSGS

PACKAGES = {
    "control_msgs": CONTROL_MSGS,
    "moveit_msgs": MOVEIT_MSGS,
    "object_recognition_msgs": OBJECT_RECOGNITION_MSGS,
    "octomap_msgs": OCTOMAP_MSGS,
    "tf2_msgs": {"msg/TFMessage.msg": ["geometry_msgs/TransformStamped[] transforms"]},
}
"""For each package, the lines of each of its files."""

_MANIFEST = """<package format="3">
  <name>{name}</name>
  <version>0.0.0</version>
  <description>A stand-in, for the environment of ./run alone</description>
  <maintainer email="none@example.invalid">riem_planner</maintainer>
  <license>NOASSERTION</license>
  {depends}
  <member_of_group>rosidl_interface_packages</member_of_group>
  <export><build_type>ament_cmake</build_type></export>
</package>
"""
_CMAKE = """cmake_minimum_required(VERSION 3.20)
project({name})
add_compile_options(-w)
foreach(package ament_cmake rosidl_default_generators {used})
  find_package(${{package}} REQUIRED)
endforeach()
rosidl_generate_interfaces({name} {files} DEPENDENCIES {used})
# Each of these libraries is compiled as one file, since its time goes into reading headers.
foreach(kind c cpp fastrtps_c fastrtps_cpp)
  set_target_properties({name}__rosidl_typesupport_${{kind}}
    PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endforeach()
ament_package()
"""


def write_stand_ins(folder: Path) -> list[Path]:
    """Write each package's source under `folder`, and return where they are."""
    for name, definitions in PACKAGES.items():
        files = {path: "\n".join(lines) + "\n" for path, lines in definitions.items()}
        used = sorted(set(re.findall(r"^(\w+)/", "".join(files.values()), re.MULTILINE)))
        depends = "".join(f"<depend>{package}</depend>" for package in used)
        cmake = _CMAKE.format(name=name, files=" ".join(files), used=" ".join(used))
        files["package.xml"] = _MANIFEST.format(name=name, depends=depends)
        files["CMakeLists.txt"] = cmake
        for path, text in files.items():
            (folder / name / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / name / path).write_text(text, encoding="utf-8")
    return [folder / name for name in PACKAGES]
