"""move_group's interface, and its scene. Only `choice` may be imported without moveit_msgs."""
