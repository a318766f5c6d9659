id: every-key
notes: A request that uses most keys of the first release.
urdf: package://example-robot-data/robots/panda_description/urdf/panda.urdf
srdf: package://example-robot-data/robots/panda_description/srdf/panda.srdf
limits: panda_limits.yaml
joints: [panda_joint1, panda_joint2, panda_joint3, panda_joint4, panda_joint5, panda_joint6, panda_joint7]
locked: {panda_finger_joint1: 0.03}
armature: {panda_joint1: 0.1, panda_joint7: 0.05}
payload: {frame: panda_hand, mass: 0.3, com: [0, 0, 0.05], inertia: [1e-3, 1e-3, 1e-3]}
start: [0, 0.3, 0, -2.4, 0, 2.7, 45 deg]
start_velocity: {panda_joint1: 0.05}
via:
- [0.5, -0.2, 0, -2.2, 0, 2.0, 0.785]
goal: {frame: panda_hand, position: [0.2, 0.45, 0.3], orientation: {x: 1, y: 0, z: 0, w: 0}}
cost: {acceleration: 1, time: 5, jerk: 1e-4}
velocity_scaling: 0.8
acceleration_scaling: 0.9
tool_speed: {frame: panda_hand, limit: 0.8}
scene:
- id: table
  primitives: [{type: box, dimensions: [2, 2, 0.1]}]
  primitive_poses: [{position: [0, 0, -0.05]}]
- id: post
  header: {frame_id: panda_link0}
  pose: {position: [0.5, 0.25, 0.1]}
  primitives: [{type: 3, dimensions: [0.2, 0.02]}]
- id: part
  primitives: [{type: cylinder, dimensions: [0.09, 0.02]}]
  primitive_poses: [{position: [0.49, 0, 0.045]}]
attached:
- {link_name: panda_hand, object: {id: part}, mass: 0.5}
allowed_contacts: [[part, table]]
clearance: 0.005
shortest_way: true
starts: 1
time_budget: 120
method: weak
