"""Reading and writing rosbags."""
