"""What the headings of a table call the time, and a joint's position, velocity or effort."""

import re
from collections.abc import Iterable, Mapping
from typing import TypeVar

from riem_planner.inputs.tables import Heading

TIMES = ("time", "t", "time from start", "timestamp", "time stamp", "stamp", "seconds")
POSITION = "position positions pos q angle"
VELOCITY = "velocity velocities vel v qd dq speed"
ACCELERATION = "acceleration accelerations acc accel a qdd ddq"
EFFORT = "effort efforts eff torque tau u force"

_Meaning = TypeVar("_Meaning")


def joint_headings(joints: Iterable[str], quantities: Iterable[str]) -> dict[str, tuple[str, int]]:
    """Give each plain heading's joint, and the index of its quantity.

    A quantity is a text of words, any of which may stand before or after the joint's name. The
    name alone means the first quantity.
    """
    joints, meanings = list(joints), {}
    for index, words in enumerate(quantities):
        for joint in joints:
            for word in words.split():
                meanings[plain_heading(f"{word} {joint}")] = joint, index
                meanings[plain_heading(f"{joint} {word}")] = joint, index
    return meanings | {plain_heading(joint): (joint, 0) for joint in joints}


def look_up(heading: Heading, meanings: Mapping[str, _Meaning]) -> tuple[_Meaning | None, Heading]:
    """Give a heading's meaning, and the heading again: a name may end in what looks like a unit."""
    if plain_heading(heading.text) in meanings and heading.name != heading.text:
        heading = Heading(heading.text, heading.text)
    return meanings.get(plain_heading(heading.name)), heading


def plain_heading(text: str) -> str:
    """Without capitals, and with a space for any punctuation."""
    return re.sub(r"[\W_]+", " ", text.casefold()).strip()
