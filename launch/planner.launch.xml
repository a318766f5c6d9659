<launch>
  <arg name="moveit_config" default=""
       description="A MoveIt configuration package or folder: its SRDF, limits and controller"/>
  <arg name="moveit" default="false"
       description="Whether to serve move_group's actions, services and topics, in its place"/>
  <arg name="moveit_namespace" default=""
       description="Where to serve them instead, beside a move_group that keeps running"/>
  <arg name="scene_topic" default=""
       description="A running move_group's monitored_planning_scene, to follow"/>
  <arg name="controller" default=""
       description="The active trajectory controller. Without it, that of moveit_config, or else
                    joint_trajectory_controller. UR's is scaled_joint_trajectory_controller"/>
  <arg name="limits" default=""
       description="A joint_limits.yaml. Nothing is executed without acceleration limits"/>
  <arg name="srdf" default="" description="An SRDF"/>
  <arg name="xacro_args" default=""
       description="For a URDF or an SRDF that is xacro, as YAML: {name: ur5e}"/>
  <arg name="scene" default="" description="A file with a floor or a cell, which all plans avoid"/>
  <arg name="max_velocity_scaling" default="1.0"
       description="Caps every goal's speed, as a share of the joints' velocity limits"/>
  <arg name="namespace" default="/" description="Where the robot's topics and controller are"/>
  <arg name="use_sim_time" default="false" description="Whether time comes from /clock"/>
  <arg name="params_file" default="$(find-pkg-share riem_planner)/config/planner.yaml"
       description="Parameters, which override the arguments above"/>
  <arg name="bag" default="" description="A new folder, into which all topics are recorded"/>

  <!-- The planner needs time to brake the arm after Ctrl-C. -->
  <let name="sigterm_timeout" value="15"/>

  <node pkg="riem_planner" exec="planner_node" namespace="$(var namespace)" output="screen">
    <param name="moveit_config" value="$(var moveit_config)" type="str"/>
    <param name="moveit" value="$(var moveit)" type="bool"/>
    <param name="moveit_namespace" value="$(var moveit_namespace)" type="str"/>
    <param name="scene_topic" value="$(var scene_topic)" type="str"/>
    <param name="controller" value="$(var controller)" type="str"/>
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
