<launch>
  <arg name="urdf" default="package://riem_planner/urdf/arm.urdf.xacro"
       description="Path or package:// URI of a URDF or xacro file"/>
  <arg name="limits" default="" description="A joint_limits.yaml"/>
  <arg name="srdf" default="" description="An SRDF"/>
  <arg name="xacro_args" default=""
       description="For a URDF or an SRDF that is xacro, as YAML: {name: ur5e}"/>
  <arg name="scene" default="" description="A file with a floor or a cell, which all plans avoid"/>
  <arg name="max_velocity_scaling" default="1.0"
       description="Caps every goal's speed, as a share of the joints' velocity limits"/>
  <arg name="namespace" default="/" description="Of the three nodes"/>
  <arg name="use_sim_time" default="true" description="Whether time comes from /clock"/>
  <arg name="params_file" default="$(find-pkg-share riem_planner)/config/gazebo.yaml"
       description="Parameters of the three nodes, which override the arguments above"/>
  <arg name="bag" default="" description="A new folder, into which all topics are recorded"/>

  <let name="sigterm_timeout" value="15"/>

  <node pkg="riem_planner" exec="simulator_node" namespace="$(var namespace)" output="screen">
    <param name="urdf" value="$(var urdf)" type="str"/>
    <param name="limits" value="$(var limits)" type="str"/>
    <param name="srdf" value="$(var srdf)" type="str"/>
    <param name="xacro_args" value="$(var xacro_args)" type="str"/>
    <param from="$(var params_file)"/>
  </node>
  <node pkg="riem_planner" exec="controller_node" namespace="$(var namespace)" output="screen">
    <param name="urdf" value="$(var urdf)" type="str"/>
    <param name="limits" value="$(var limits)" type="str"/>
    <param name="srdf" value="$(var srdf)" type="str"/>
    <param name="xacro_args" value="$(var xacro_args)" type="str"/>
    <param from="$(var params_file)"/>
  </node>
  <node pkg="riem_planner" exec="planner_node" namespace="$(var namespace)" output="screen">
    <param name="urdf" value="$(var urdf)" type="str"/>
    <param name="limits" value="$(var limits)" type="str"/>
    <param name="srdf" value="$(var srdf)" type="str"/>
    <param name="xacro_args" value="$(var xacro_args)" type="str"/>
    <param name="scene" value="$(var scene)" type="str"/>
    <param name="max_velocity_scaling" value="$(var max_velocity_scaling)" type="float"/>
    <param name="use_sim_time" value="$(var use_sim_time)"/>
    <param from="$(var params_file)"/>
  </node>
  <executable unless="$(equals '-$(var bag)' '-')"
              cmd="ros2 bag record --all --output $(var bag)"
              output="screen"/>
</launch>
