<?xml version="1.0"?>
<!-- A 6-joint arm of 0.8 m reach, made of uniform cylinders. At zero it points straight up. -->
<robot name="arm" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <material name="white"><color rgba="0.9 0.91 0.93 1"/></material>
  <material name="blue"><color rgba="0.1 0.36 0.66 1"/></material>
  <material name="graphite"><color rgba="0.2 0.22 0.26 1"/></material>

  <!-- Looks only. A disc lies along the link, and a hub round the axis of its joint. -->
  <xacro:macro name="disc" params="radius low high paint">
    <visual>
      <origin xyz="0 0 ${(low + high) / 2}"/>
      <geometry><cylinder radius="${radius}" length="${high - low}"/></geometry>
      <material name="${paint}"/>
    </visual>
  </xacro:macro>

  <xacro:macro name="hub" params="radius">
    <visual>
      <origin rpy="${pi / 2} 0 0"/>
      <geometry><cylinder radius="${radius}" length="${2.1 * radius}"/></geometry>
      <material name="blue"/>
    </visual>
    <visual>
      <origin rpy="${pi / 2} 0 0"/>
      <geometry><cylinder radius="${0.6 * radius}" length="${2.2 * radius}"/></geometry>
      <material name="graphite"/>
    </visual>
  </xacro:macro>

  <xacro:macro name="body" params="name mass radius length **looks">
    <xacro:property name="across" value="${mass * (3 * radius**2 + length**2) / 12}"/>
    <link name="${name}">
      <inertial>
        <origin xyz="0 0 ${length / 2}"/>
        <mass value="${mass}"/>
        <inertia ixx="${across}" iyy="${across}" izz="${mass * radius**2 / 2}"
                 ixy="0" ixz="0" iyz="0"/>
      </inertial>
      <xacro:insert_block name="looks"/>
      <collision>
        <origin xyz="0 0 ${length / 2}"/>
        <geometry><cylinder radius="${radius}" length="${length}"/></geometry>
      </collision>
    </link>
  </xacro:macro>

  <xacro:macro name="hinge" params="name parent child z axis span effort velocity damping">
    <joint name="${name}" type="revolute">
      <parent link="${parent}"/>
      <child link="${child}"/>
      <origin xyz="0 0 ${z}"/>
      <axis xyz="${axis}"/>
      <limit lower="${-span}" upper="${span}" effort="${effort}" velocity="${velocity}"/>
      <dynamics damping="${damping}"/>
    </joint>
  </xacro:macro>

  <xacro:body name="base_link" mass="5.0" radius="0.09" length="0.10">
    <looks>
      <xacro:disc radius="0.09" low="0" high="0.02" paint="graphite"/>
      <xacro:disc radius="0.075" low="0.02" high="0.1" paint="graphite"/>
    </looks>
  </xacro:body>
  <xacro:body name="turret" mass="3.5" radius="0.07" length="0.15">
    <looks>
      <xacro:disc radius="0.07" low="0" high="0.015" paint="blue"/>
      <xacro:disc radius="0.06" low="0.015" high="0.15" paint="white"/>
    </looks>
  </xacro:body>
  <xacro:body name="upper_arm" mass="4.0" radius="0.05" length="0.40">
    <looks>
      <xacro:hub radius="0.064"/>
      <xacro:disc radius="0.046" low="0" high="0.4" paint="white"/>
    </looks>
  </xacro:body>
  <xacro:body name="elbow_housing" mass="1.5" radius="0.045" length="0.14">
    <looks>
      <xacro:hub radius="0.05"/>
      <xacro:disc radius="0.043" low="0" high="0.14" paint="white"/>
    </looks>
  </xacro:body>
  <xacro:body name="forearm" mass="1.5" radius="0.04" length="0.24">
    <looks>
      <xacro:disc radius="0.04" low="0" high="0.015" paint="blue"/>
      <xacro:disc radius="0.035" low="0.015" high="0.24" paint="white"/>
    </looks>
  </xacro:body>
  <xacro:body name="wrist" mass="0.8" radius="0.04" length="0.09">
    <looks>
      <xacro:hub radius="0.039"/>
      <xacro:disc radius="0.034" low="0" high="0.09" paint="white"/>
    </looks>
  </xacro:body>
  <xacro:body name="gripper" mass="1.4" radius="0.05" length="0.08">
    <looks>
      <xacro:disc radius="0.04" low="0" high="0.015" paint="blue"/>
      <xacro:disc radius="0.028" low="0.015" high="0.06" paint="graphite"/>
      <xacro:disc radius="0.05" low="0.06" high="0.08" paint="graphite"/>
    </looks>
  </xacro:body>
  <link name="tool"/>

  <xacro:hinge name="waist" parent="base_link" child="turret" z="0.10" axis="0 0 1"
               span="3.0" effort="120" velocity="2.0" damping="0.5"/>
  <xacro:hinge name="shoulder" parent="turret" child="upper_arm" z="0.15" axis="0 1 0"
               span="1.9" effort="120" velocity="2.0" damping="0.5"/>
  <xacro:hinge name="elbow" parent="upper_arm" child="elbow_housing" z="0.40" axis="0 1 0"
               span="2.4" effort="60" velocity="2.5" damping="0.3"/>
  <xacro:hinge name="forearm_roll" parent="elbow_housing" child="forearm" z="0.14" axis="0 0 1"
               span="3.0" effort="20" velocity="3.0" damping="0.05"/>
  <xacro:hinge name="wrist_pitch" parent="forearm" child="wrist" z="0.24" axis="0 1 0"
               span="2.0" effort="20" velocity="3.0" damping="0.05"/>
  <xacro:hinge name="wrist_roll" parent="wrist" child="gripper" z="0.09" axis="0 0 1"
               span="3.0" effort="10" velocity="3.0" damping="0.01"/>
  <joint name="flange" type="fixed">
    <parent link="gripper"/>
    <child link="tool"/>
    <origin xyz="0 0 0.08"/>
  </joint>
</robot>
