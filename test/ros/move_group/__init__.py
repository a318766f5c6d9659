"""move_group's names over DDS, with the 6-joint arm in Gazebo. The package shares one rig."""
