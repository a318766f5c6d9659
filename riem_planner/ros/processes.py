"""The installed nodes as child processes, with a node of this process to talk to them."""

import ctypes
import json
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from types import TracebackType
from typing import Any

import rclpy
from ament_index_python import get_package_prefix
from rclpy.executors import SingleThreadedExecutor
from rclpy.signals import SignalHandlerOptions

from riem_planner.errors import PlannerError

_PR_SET_PDEATHSIG = 1
_prctl = ctypes.CDLL(None).prctl


class NodeProcesses:
    """Starts nodes, and ends them on leaving the `with` block or when this process dies."""

    def __init__(self, name: str, namespace: str = "/") -> None:
        self._context = rclpy.Context()
        rclpy.init(args=[], context=self._context, signal_handler_options=SignalHandlerOptions.NO)
        self.node = rclpy.create_node(name, namespace=namespace, context=self._context)
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self.node)
        self._children: dict[str, subprocess.Popen[bytes]] = {}

    def __enter__(self) -> "NodeProcesses":
        return self

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        for executable in list(self._children):
            self.stop(executable)
        self._executor.shutdown()
        self.node.destroy_node()
        self._context.try_shutdown()

    def start(
        self, executable: str, file: Path | None = None, parameters: Mapping[str, Any] | None = None
    ) -> None:
        """Start one of this package's nodes, or a script. `parameters` override the file's."""
        command = [Path(get_package_prefix("riem_planner"), "lib/riem_planner", executable)]
        if executable.endswith(".py"):
            command = [Path(sys.executable), Path(executable)]
        arguments = ["--ros-args", "-r", f"__ns:={self.node.get_namespace()}"]
        arguments += ["--params-file", str(file)] if file else []
        for name, value in (parameters or {}).items():
            arguments += ["-p", f"{name}:={json.dumps(value)}"]
        self._children[executable] = subprocess.Popen(
            [*command, *arguments],
            stdin=subprocess.DEVNULL,
            stdout=sys.__stderr__,
            start_new_session=True,  # Ctrl-C comes to this process, which ends them in order
            preexec_fn=lambda: _prctl(_PR_SET_PDEATHSIG, signal.SIGTERM),
        )

    def pid(self, executable: str) -> int:
        return self._children[executable].pid

    def stop(self, executable: str, number: int = signal.SIGTERM) -> int:
        """End a node with a signal, and return its exit status."""
        child = self._children.pop(executable)
        child.send_signal(number)
        try:
            return child.wait(timeout=15)
        except subprocess.TimeoutExpired:
            child.kill()
            return child.wait()

    def wait(self, condition: Callable[[], object], what: str, timeout: float = 60.0) -> None:
        """Spin until the condition holds. Raises if it takes too long, or if a node dies."""
        deadline = time.monotonic() + timeout
        while not condition():
            for executable, child in self._children.items():
                if child.poll() is not None:
                    raise PlannerError(
                        f"{executable} ended with status {child.returncode} while waiting for "
                        f"{what}; see its messages above."
                    )
            if time.monotonic() > deadline:
                raise PlannerError(f"waited {timeout:g} s in vain for {what}.")
            self._executor.spin_once(timeout_sec=0.05)

    def result(self, future: Any, what: str, timeout: float = 60.0) -> Any:
        self.wait(future.done, what, timeout)
        return future.result()
