"""Writing a rosbag2 folder, with no ROS installed."""

from collections.abc import Iterable
from pathlib import Path

from rosbags.rosbag2 import StoragePlugin, Writer

from riem_planner.analysis.bags.decoding import standard_types


def write_bag(folder: Path, messages: Iterable[tuple[str, str, int, bytes]]) -> None:
    """Write (topic, type, nanoseconds of receipt, serialised message) to a new MCAP bag."""
    with Writer(folder, version=8, storage_plugin=StoragePlugin.MCAP) as bag:
        connections = {}
        for topic, kind, received, data in messages:
            if topic not in connections:
                connections[topic] = bag.add_connection(topic, kind, typestore=standard_types())
            bag.write(connections[topic], received, data)
