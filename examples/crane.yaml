# A crane carries its load 5 m as fast as it can, sways by at most 6°, and arrives with no swing.
urdf: package://riem_planner/urdf/crane.urdf
passive: [sway]
start: {travel: 0, sway: 0}
goal: {frame: load, position: [5, 0, 1]}
cost: time
keep:
- upright: {frame: load, within: 6 deg}
limits:
  joint_limits:
    travel: {has_acceleration_limits: true, max_acceleration: 2}
