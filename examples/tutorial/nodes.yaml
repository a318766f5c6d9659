/**:
  ros__parameters:
    urdf: arm.urdf.xacro
    limits: limits.yaml

/**/simulator:
  ros__parameters:
    initial_positions: {shoulder_pan_joint: -1.2, shoulder_lift_joint: -1.6, elbow_joint: 1.8, wrist_1_joint: -1.77, wrist_2_joint: -1.57}

/**/riem_planner:
  ros__parameters:
    use_sim_time: true
    state_timeout: 5.0  # a busy machine pauses the simulation
