<?xml version="1.0"?>
<robot name="palletiser" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="$(find example-robot-data)/robots/ur_description/urdf/ur10_robot.urdf"/>

  <link name="gripper">
    <inertial>
      <origin xyz="0 0 0.06"/>
      <mass value="1.5"/>
      <inertia ixx="0.003" iyy="0.003" izz="0.003" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.06"/>
      <geometry><cylinder radius="0.06" length="0.12"/></geometry>
    </visual>
    <collision>
      <origin xyz="0 0 0.06"/>
      <geometry><cylinder radius="0.06" length="0.12"/></geometry>
    </collision>
  </link>
  <joint name="gripper_mount" type="fixed">
    <parent link="tool0"/>
    <child link="gripper"/>
  </joint>

  <link name="cup"/>
  <joint name="cup_mount" type="fixed">
    <parent link="gripper"/>
    <child link="cup"/>
    <origin xyz="0 0 0.12"/>
  </joint>
</robot>
