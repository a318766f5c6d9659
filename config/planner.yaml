# The default parameters of planner.launch.xml. Copy this file, and give it as params_file.
/**/riem_planner:
  ros__parameters:
    # 'full' or 'without_gravity' only if the controller commands effort.
    effort: none
    # moveit_config: my_moveit_config
    # moveit: true
    # controller: scaled_joint_trajectory_controller
    # limits: package://my_moveit_config/config/joint_limits.yaml
    # srdf: package://my_moveit_config/config/my_arm.srdf
    # xacro_args: {name: ur5e}
    # scene: package://my_cell/config/cell.yaml
    # cloud_topic: /camera/depth/points
    # max_velocity_scaling: 0.1
    # payload: {frame: tool0, mass: 0.9, com: [0.0, 0.0, 0.06]}
