"""Running one node until it is told to end."""

import signal
import socket
import sys
import threading
import time
from collections.abc import Callable

import rclpy
from rclpy.clock import Clock, ClockType
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from rclpy.timer import Timer

from riem_planner.errors import PlannerError

CLOSING_TIME, DELIVERY_TIME = 10.0, 0.5
"""Seconds for a node's work to end after Ctrl-C, and then for its results to be delivered."""


class ClosableNode(Node):
    """A node that can finish its work after Ctrl-C."""

    closing = False

    def is_idle(self) -> bool:
        """Whether the process may end now."""
        return True

    def begin_closing(self) -> None:
        """Is called once, as soon as `closing` is set."""

    def catch_signals(self) -> None:
        """Turn Ctrl-C and SIGTERM into `closing`, taking them back from whoever else has them."""
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: setattr(self, "closing", True))

    def every(self, seconds: float, callback: Callable[[], None]) -> Timer:
        """Call back by the wall clock, which goes on when simulated time stops."""
        return self.create_timer(seconds, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))


def run(make_node: Callable[[], ClosableNode]) -> None:
    """Spin the node. Bad parameters or a bad robot end it with one line, and exit status 2."""
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    try:
        node, executor = make_node(), SingleThreadedExecutor()
        executor.add_node(node)
        node.catch_signals()
        _wake_on_signals(executor)
        while not node.closing:
            executor.spin_once(timeout_sec=0.2)
        node.begin_closing()
        if not node.is_idle():
            _spin(executor, CLOSING_TIME, until=node.is_idle)
            _spin(executor, DELIVERY_TIME, until=lambda: False)
        node.destroy_node()
    except PlannerError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        rclpy.try_shutdown()


def _wake_on_signals(executor: SingleThreadedExecutor) -> None:
    """Have a signal end the executor's wait at once. Python handles it only after that wait."""
    reader, writer = socket.socketpair()
    writer.setblocking(False)
    signal.set_wakeup_fd(writer.detach(), warn_on_full_buffer=False)

    def relay() -> None:
        while reader.recv(1):  # after Ctrl-C, ros2 launch sends a second signal
            executor.wake()

    threading.Thread(target=relay, daemon=True).start()


def _spin(executor: SingleThreadedExecutor, seconds: float, until: Callable[[], bool]) -> None:
    deadline = time.monotonic() + seconds
    while not until() and time.monotonic() < deadline:
        executor.spin_once(timeout_sec=0.1)
