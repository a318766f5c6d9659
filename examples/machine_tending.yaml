# A finished part comes out of a lathe's chuck and onto a tray, and a blank goes in.
# The wrist bends up for the chuck and down for the tray, so the plan warns that it flips.
#   riem-planner plan examples/machine_tending.yaml -o plan.json --html plan.html
urdf: ../urdf/arm.urdf.xacro
limits: ../config/arm_limits.yaml
frames:
  chuck_face: {parent: base_link, position: [0.8, 0, 0.45], rpy: [0, 90 deg, 0]}  # z points into the chuck
  tray_top: {parent: base_link, position: [0.25, -0.45, 0.1]}
scene:
- id: lathe  # a front wall with an opening of 0.4 m by 0.4 m
  color: [0.55, 0.68, 0.62, 0.35]
  primitives:
  - {type: box, dimensions: [0.02, 0.2, 0.9]}
  - {type: box, dimensions: [0.02, 0.2, 0.9]}
  - {type: box, dimensions: [0.02, 0.4, 0.25]}
  - {type: box, dimensions: [0.02, 0.4, 0.25]}
  primitive_poses:
  - position: [0.62, 0.3, 0.45]
  - position: [0.62, -0.3, 0.45]
  - position: [0.62, 0, 0.125]
  - position: [0.62, 0, 0.775]
- {id: chuck, color: '#59636e', primitives: [{type: box, dimensions: [0.06, 0.16, 0.16]}], primitive_poses: [{position: [0.83, 0, 0.45]}]}
- {id: tray, color: '#3b78b5', primitives: [{type: box, dimensions: [0.3, 0.16, 0.1]}], primitive_poses: [{position: [0.25, -0.45, 0.05]}]}
- {id: part, color: '#d9b441', primitives: &billet [{type: cylinder, dimensions: [0.06, 0.025]}], primitive_poses: [{position: [0.77, 0, 0.45], rpy: [0, 90 deg, 0]}]}
- {id: blank, color: '#aab2bb', primitives: *billet, primitive_poses: [{position: [0.17, -0.45, 0.13]}]}
allowed_contacts: [[part, chuck], [part, tray], [blank, chuck], [blank, tray]]
clearance: 0.01
start: &home [0, -0.4, 1.6, 0, 0.9, 0]
cost: time
steps:
- goal: &at_chuck {frame: tool, relative_to: chuck_face, position: [0, 0, -0.14], rpy: [0, 0, 0]}
- goal: &ahead {frame: tool, by: [0, 0, 0.08], relative_to: tool}
  path: line
  tool_speed: &gently {frame: tool, limit: 0.2}
  pick: {link_name: gripper, object: {id: part}, mass: 0.9}
  wait: 0.5  # the chuck opens
- &back {goal: {frame: tool, by: [0, 0, -0.08], relative_to: tool}, path: line}
- goal: {frame: tool, relative_to: tray_top, position: [0.08, 0, 0.14], rpy: &down [0, 180 deg, -60 deg]}
- {goal: *ahead, path: line, place: part, wait: 0.2}
- *back
- goal: {frame: tool, relative_to: tray_top, position: [-0.08, 0, 0.14], rpy: *down}
- {goal: *ahead, path: line, pick: {link_name: gripper, object: {id: blank}, mass: 0.9}, wait: 0.2}
- *back
- goal: *at_chuck
- {goal: *ahead, path: line, tool_speed: *gently, place: blank, wait: 0.5}  # the chuck closes
- *back
- goal: *home
