# Three cartons from a conveyor onto a pallet, two side by side and one on top.
#   riem-planner plan examples/palletising.yaml -o plan.json --html plan.html
urdf: ../urdf/arm.urdf.xacro
limits: ../config/arm_limits.yaml
frames:
  conveyor_top: {parent: base_link, position: [0.45, -0.3, 0.1]}
  pallet_top: {parent: base_link, position: [0.42, 0.33, 0.03]}
scene:
- {id: conveyor, color: '#59636e', primitives: [{type: box, dimensions: [0.5, 0.16, 0.1]}], primitive_poses: [{position: [0.45, -0.3, 0.05]}]}
- {id: pallet, color: '#3b78b5', primitives: [{type: box, dimensions: [0.3, 0.3, 0.03]}], primitive_poses: [{position: [0.42, 0.33, 0.015]}]}
- {id: carton1, color: '#cfa36a', primitives: &carton [{type: box, dimensions: [0.1, 0.12, 0.08]}], primitive_poses: [{position: [0.57, -0.3, 0.14]}]}
- {id: carton2, color: '#cfa36a', primitives: *carton, primitive_poses: [{position: [0.45, -0.3, 0.14]}]}
- {id: carton3, color: '#cfa36a', primitives: *carton, primitive_poses: [{position: [0.33, -0.3, 0.14]}]}
allowed_contacts:
- [carton1, conveyor]
- [carton2, conveyor]
- [carton3, conveyor]
- [carton1, pallet]
- [carton2, pallet]
- [carton3, carton1]
start: [0, 0.3, 1.4, 0, 1.44, 0]
cost: time
steps:
- goal: {frame: tool, relative_to: conveyor_top, position: [0.12, 0, 0.18], rpy: &down [0, 180 deg, 0]}
- {goal: &lower {frame: tool, by: [0, 0, -0.1]}, path: line, wait: 0.2, pick: {link_name: gripper, object: {id: carton1}, mass: 1.5}}
- &lift {goal: {frame: tool, by: [0, 0, 0.1]}, path: line}
- goal: {frame: tool, relative_to: pallet_top, position: [0.06, 0, 0.18], rpy: *down}
  keep: &level [{upright: {frame: tool, axis: [0, 0, -1], within: 5 deg}}]
- {goal: *lower, path: line, wait: 0.2, place: carton1}
- *lift

- goal: {frame: tool, relative_to: conveyor_top, position: [0, 0, 0.18], rpy: *down}
- {goal: *lower, path: line, wait: 0.2, pick: {link_name: gripper, object: {id: carton2}, mass: 1.5}}
- *lift
- {goal: {frame: tool, relative_to: pallet_top, position: [-0.06, 0, 0.18], rpy: *down}, keep: *level}
- {goal: *lower, path: line, wait: 0.2, place: carton2}
- *lift

- goal: {frame: tool, relative_to: conveyor_top, position: [-0.12, 0, 0.18], rpy: *down}
- {goal: *lower, path: line, wait: 0.2, pick: {link_name: gripper, object: {id: carton3}, mass: 1.5}}
- *lift
- {goal: {frame: tool, relative_to: pallet_top, position: [0.06, 0, 0.26], rpy: *down}, keep: *level}
- {goal: *lower, path: line, wait: 0.2, place: carton3}
- *lift
