urdf: arm.urdf.xacro
limits: limits.yaml
scene: cell.yaml
allowed_contacts: [[carton, conveyor], [carton, pallet]]
start: &home [-1.2, -1.6, 1.8, -1.77, -1.57, 0]
configuration: keep
cost: time
steps:
- goal: {frame: cup, position: [0.6, -0.8, 0.25], rpy: &down [180 deg, 0, 0]}
- goal: &lower {frame: cup, by: [0, 0, -0.15]}
  path: line
  pick: {link_name: gripper, object: {id: carton}, mass: 5}
  wait: 0.3
- &lift {goal: {frame: cup, by: [0, 0, 0.15]}, path: line}
- goal: {frame: cup, position: [0.7, 0.75, -0.01], rpy: *down}
  keep: [{upright: {frame: cup, axis: [0, 0, -1], within: 5 deg}}]
- {goal: *lower, path: line, place: carton, wait: 0.3}
- *lift
- goal: *home
