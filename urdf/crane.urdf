<?xml version="1.0"?>
<!--
  A trolley of 50 kg on a rail 4 m up, with a load of 100 kg on a stiff rope of 3 m. The rope swings
  in the x-z plane, and has no motor: plan it with passive: [sway].
-->
<robot name="crane">
  <link name="rail">
    <visual>
      <origin xyz="3.5 0 4.15"/>
      <geometry><box size="9.5 0.1 0.1"/></geometry>
    </visual>
  </link>

  <joint name="travel" type="prismatic">
    <parent link="rail"/>
    <child link="trolley"/>
    <origin xyz="0 0 4"/>
    <axis xyz="1 0 0"/>
    <limit lower="-1" upper="8" effort="200" velocity="2"/>
  </joint>

  <link name="trolley">
    <inertial>
      <mass value="50"/>
      <inertia ixx="1" ixy="0" ixz="0" iyy="1" iyz="0" izz="1"/>
    </inertial>
    <collision>
      <geometry><box size="0.5 0.3 0.2"/></geometry>
    </collision>
  </link>

  <joint name="sway" type="revolute">
    <parent link="trolley"/>
    <child link="rope"/>
    <axis xyz="0 -1 0"/>
    <limit lower="-1" upper="1" effort="0" velocity="10"/>
  </joint>

  <link name="rope">
    <collision>
      <origin xyz="0 0 -1.5"/>
      <geometry><cylinder radius="0.01" length="3"/></geometry>
    </collision>
  </link>

  <joint name="hook" type="fixed">
    <parent link="rope"/>
    <child link="load"/>
    <origin xyz="0 0 -3"/>
  </joint>

  <link name="load">
    <inertial>
      <mass value="100"/>
      <inertia ixx="1" ixy="0" ixz="0" iyy="1" iyz="0" izz="1"/>
    </inertial>
    <collision>
      <geometry><box size="0.25 0.25 0.25"/></geometry>
    </collision>
  </link>
</robot>
