urdf: arm.urdf.xacro
limits: limits.yaml
scene: cell.yaml
start: [-1.2, -1.6, 1.8, -1.77, -1.57, 0]
configuration: keep
goal: {frame: cup, position: [0.7, 0.75, 0.1], rpy: [180 deg, 0, 0]}
