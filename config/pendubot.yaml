# The parameters of ./run demo --pendubot: the double pendulum with no motor on its elbow.
/**:
  ros__parameters:
    urdf: package://riem_planner/urdf/double_pendulum.urdf
    passive: [elbow]

simulator:
  ros__parameters:
    lockstep: true
    command_timeout: 10.0

riem_planner:
  ros__parameters:
    use_sim_time: true
    effort: full
    goal_tolerance: 0.0005
    # In lockstep a busy machine pauses the simulation, which is no fault.
    state_timeout: 5.0
