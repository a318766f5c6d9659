"""Keeps the demo and the tests away from any real robot, and from each other."""

import ctypes
import fcntl
import os
import socket
import struct
from pathlib import Path

from riem_planner.errors import PlannerError

_CLONE_NEWUSER, _CLONE_NEWNET = 0x10000000, 0x40000000
_SIOCSIFFLAGS, _IFF_UP = 0x8914, 0x1
_DOMAINS = range(101, 40, -1)  # 101 is the last whose ports lie below Linux's ephemeral range


def confine() -> None:
    """Hold the DDS and Gazebo traffic of this process and its children to loopback.

    They get a network namespace of their own where the system allows one, and in any case a ROS
    domain that no other confined process has. Call this before anything starts a thread, as
    importing NumPy does: without privileges, a process with threads gets no namespace.
    """
    if _can_leave_network():
        _leave_network()
    for name in ("ROS_DISCOVERY_SERVER", "ROS_STATIC_PEERS", "GZ_RELAY"):
        os.environ.pop(name, None)
    os.environ.update(
        GZ_IP="127.0.0.1",
        RMW_IMPLEMENTATION="rmw_fastrtps_cpp",
        FASTRTPS_DEFAULT_PROFILES_FILE=str(Path(__file__).with_suffix(".xml")),
        ROS_AUTOMATIC_DISCOVERY_RANGE="SYSTEM_DEFAULT",  # other values override the profile
        ROS_DOMAIN_ID=str(_claim_domain()),
    )


def _can_leave_network() -> bool:
    """Whether a process can enter a network namespace of its own, with loopback up.

    It is tried in a child: some systems grant the namespace, but not the right to bring it up.
    """
    if len(os.listdir("/proc/self/task")) > 1 and os.geteuid() != 0:
        return False
    child = os.fork()
    if child == 0:
        try:
            _leave_network()
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitpid(child, 0)[1] == 0


def _leave_network() -> None:
    libc = ctypes.CDLL(None, use_errno=True)
    user, group = os.geteuid(), os.getegid()
    if libc.unshare(_CLONE_NEWNET):
        if user == 0 or libc.unshare(_CLONE_NEWUSER | _CLONE_NEWNET):
            raise OSError(ctypes.get_errno(), "no network namespace")
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as handle:
        fcntl.ioctl(handle, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP))


def _claim_domain() -> int:
    """Claim a ROS domain that no other run on this machine has.

    The claim is an abstract socket's name, which the system frees when this process ends.
    """
    claim = socket.socket(socket.AF_UNIX)
    for domain in _DOMAINS:
        try:
            claim.bind(f"\0riem_planner/domain/{domain}")
        except OSError:
            continue
        claim.detach()
        return domain
    raise PlannerError(f"{len(_DOMAINS)} demos or test runs are under way; let one finish first")
