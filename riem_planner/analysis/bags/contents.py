"""Everything in a bag or a log that may be about an arm, from one pass over it."""

from contextlib import ExitStack

from riem_planner.analysis.bags import decoding
from riem_planner.analysis.bags.decoding import FIELDS, MALFORMED, Decoder
from riem_planner.analysis.bags.logs import read_log
from riem_planner.analysis.bags.references import Points
from riem_planner.analysis.bags.storage import Bag, Progress, Topic
from riem_planner.analysis.bags.streams import Stream
from riem_planner.errors import PlannerError
from riem_planner.model.robot import Robot


class Contents:
    """Joint states, trajectories and descriptions of robots, each by its topic."""

    def __init__(self, bag: Bag, files: ExitStack) -> None:
        self.bag, self.others = bag, set[str]()
        self.streams: dict[str, Stream] = {}
        self.trajectories: dict[str, list[Points]] = {}
        self.descriptions: dict[str, str] = {}
        self._files, self._decoders = files, dict[str, Decoder]()

    def read_log(self, robot: Robot) -> None:
        """Read a CSV log, whose columns are named after this robot's joints."""
        stream = read_log(self.bag.path, robot, self.bag.warnings)
        self._files.callback(stream.close)
        self.streams[stream.topic.name] = stream
        if not stream.joints("position"):
            raise PlannerError("the columns of the joints' positions are empty.")

    def read_messages(self, progress: Progress) -> None:
        """Read a bag."""
        bag = self.bag
        for topic, received, data in bag.messages(self._wanted, progress):
            if stream := self.streams.get(topic.name):
                stream.add(received, data)
                continue
            try:
                decoder = self._decoders[topic.name]
                message = decoder.message(decoder.as_cdr(data))
                if topic.kind == decoding.TRAJECTORY:
                    points = Points.of(message, received)
                    self.trajectories.setdefault(topic.name, []).append(points)
                elif "<link" in message.data:
                    self.descriptions[topic.name] = message.data
            except MALFORMED:
                bag.warnings.append(f"a malformed message on {topic.name} is left out.")
        for stream in self.streams.values():
            stream.flush()
        if not any(stream.joints("position") for stream in self.streams.values()):
            found = ", ".join(sorted({*self.others, *self.streams})[:20]) or "no topic"
            cure = "Record /joint_states, of the type sensor_msgs/JointState."
            if self.streams:
                cure = (
                    f"{', '.join(self.streams)} has no readable message with names and positions."
                )
            raise PlannerError(
                f"there are no joint positions; it has {found}. {cure} "
                + " ".join(dict.fromkeys(bag.warnings))
            )

    def _wanted(self, topic: Topic) -> bool:
        if topic.kind in FIELDS:
            if topic.name not in self.streams:
                try:
                    self.streams[topic.name] = Stream(topic)
                except PlannerError as error:
                    self.bag.warnings.append(str(error))
                    return False
                self._files.callback(self.streams[topic.name].close)
            return True
        self.others.add(f"{topic.name} ({topic.kind})")
        described = topic.kind == decoding.STRING and "description" in topic.name
        if described or topic.kind == decoding.TRAJECTORY:
            self._decoders[topic.name] = Decoder(topic)
            return True
        return False
