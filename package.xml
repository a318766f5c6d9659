<?xml version="1.0"?>
<package format="3">
  <name>riem_planner</name>
  <version>0.1.0</version>
  <description>Optimal motions for robot arms, from the Riemannian geometry of their dynamics</description>
  <maintainer email="maintainers@users.noreply.riemplanner.example">Riemplanner maintainers</maintainer>
  <license>NOASSERTION</license>

  <exec_depend>action_msgs</exec_depend>
  <exec_depend>ament_index_python</exec_depend>
  <exec_depend>builtin_interfaces</exec_depend>
  <exec_depend>coal</exec_depend>
  <exec_depend>control_msgs</exec_depend>
  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>geometry_msgs</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>launch_xml</exec_depend>
  <exec_depend>pinocchio</exec_depend>
  <exec_depend>python3-bs4</exec_depend>
  <exec_depend>python3-click</exec_depend>
  <exec_depend>python3-defusedxml</exec_depend>
  <exec_depend>python3-jinja2</exec_depend>
  <exec_depend>python3-lxml</exec_depend>
  <exec_depend>python3-matplotlib</exec_depend>
  <exec_depend>python3-networkx</exec_depend>
  <exec_depend>python3-numba</exec_depend>
  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>python3-scipy</exec_depend>
  <exec_depend>python3-tqdm</exec_depend>
  <exec_depend>python3-yaml</exec_depend>
  <exec_depend>rcl_interfaces</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>riem_planner_interfaces</exec_depend>
  <exec_depend>ros2bag</exec_depend>
  <exec_depend>rosgraph_msgs</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>std_msgs</exec_depend>
  <exec_depend>trajectory_msgs</exec_depend>
  <exec_depend>visualization_msgs</exec_depend>
  <exec_depend>xacro</exec_depend>
  <!-- From pip, as docs/install.md says: pydantic 2 to read requests, trimesh and pycollada to
       read meshes, pypcd4 to read clouds, viser and ruamel.yaml for the 3D view,
       and mcap, rosbags and zstandard to read bags. -->

  <!-- MoveIt's interface is optional. It needs these four. -->
  <test_depend>moveit_msgs</test_depend>
  <test_depend>shape_msgs</test_depend>
  <test_depend>std_srvs</test_depend>
  <test_depend>tf2_msgs</test_depend>
  <test_depend>python3-hypothesis</test_depend>
  <test_depend>python3-jsonschema</test_depend>
  <test_depend>python3-pytest</test_depend>
  <test_depend>urdfdom_py</test_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
