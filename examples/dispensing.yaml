# A bead of glue goes round a lid at a steady 50 mm/s. The nozzle is round, so its spin is free.
#   riem-planner plan examples/dispensing.yaml -o bead.csv --rate 250
urdf: ../urdf/arm.urdf.xacro
limits: ../config/arm_limits.yaml
frames:
  nozzle: {parent: tool, position: [0, 0, 0.06]}  # only a frame: it has no shape to collide
  lid_top: {parent: base_link, position: [0.45, 0, 0.12]}
scene:
- {id: lid, color: '#aab2bb', primitives: [{type: box, dimensions: [0.14, 0.2, 0.12]}], primitive_poses: [{position: [0.45, 0, 0.06]}]}
start: &home [0, 0.1, 1.4, 0, 1.5, 0]
steps:
- goal: {frame: nozzle, relative_to: lid_top, position: [-0.06, 0, 0.05], rpy: &down [0, 180 deg, 0]}
- goal: &first {frame: nozzle, relative_to: lid_top, position: [-0.06, 0, 0.002], rpy: *down}
  path: line
  wait: 0.2  # the valve opens
- goal: *first
  path:
    type: line
    relative_to: lid_top
    through: dispensing.csv
    tolerance: {position: 0.001, tilt: 1 deg, spin: free}
  tool_speed: {frame: nozzle, limit: 0.05, steady: true}
  wait: 0.2  # the valve closes
- {goal: {frame: nozzle, by: [0, 0, 0.05]}, path: line}
- goal: *home
