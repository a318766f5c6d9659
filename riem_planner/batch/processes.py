"""Worker processes that can die one at a time."""

import gc
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from queue import SimpleQueue
from typing import Any

_ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)
_PROGRAM = f"import sys; sys.path[:] = sys.argv[2:]; import {__name__} as m; m.serve(sys.argv[1])"


class WorkerProcesses(ThreadPoolExecutor):
    """An executor whose worker processes are replaced one at a time when they die.

    Each of its threads passes its calls to a process of its own.

    A `ProcessPoolExecutor` breaks as a whole when one worker dies, imports the caller's script
    again in each, and cannot give them the variables that BLAS reads as it loads.
    """

    def __init__(self, count: int) -> None:
        super().__init__(count)
        self._own = threading.local()
        self._workers: set[_Worker] = set()
        self._starting = threading.Lock()
        self._stopped = False

    def submit(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        """Start a call. Its future fails with ChildProcessError if the call ends its process."""
        return super().submit(self._call, function, args, kwargs)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """End the workers. `cancel_futures` also ends the calls that are running."""
        super().shutdown(not cancel_futures, cancel_futures=cancel_futures)
        with self._starting:
            self._stopped = True
            for worker in self._workers:
                worker.process.kill()
        super().shutdown()
        while self._workers:
            self._workers.pop().end()

    def _call(self, *call: Any) -> Any:
        with self._starting:
            if self._stopped:
                raise ChildProcessError("the workers were stopped")
            worker: Any = getattr(self._own, "worker", None)
            if worker in self._workers and worker.process.poll() is not None:  # it died idle
                self._workers.remove(worker)
                worker.end()
            if worker not in self._workers:
                worker = self._own.worker = _Worker()
                self._workers.add(worker)
        try:
            worker.connection.send(call)
            return worker.connection.recv()
        except (EOFError, OSError):
            with self._starting:
                self._workers.remove(worker)
            raise ChildProcessError(worker.end()) from None


class _Worker:
    def __init__(self) -> None:
        self.connection, theirs = Pipe()
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-c", _PROGRAM, str(theirs.fileno()), *sys.path],
                stdin=subprocess.DEVNULL,
                stdout=2,  # a library's chatter must not land among the results
                pass_fds=[theirs.fileno()],
                env=os.environ | _ONE_THREAD,
                process_group=0,  # Ctrl-C is the parent's to handle
            )

    def end(self) -> str:
        """Reap the process, and say how it ended."""
        self.connection.close()
        code = self.process.wait()
        return f"exit status {code}" if code >= 0 else f"signal {-code}, {signal.strsignal(-code)}"


def serve(descriptor: str) -> None:
    """Run calls from the parent, in a worker. It ends when the parent does, even in a call."""
    gc.set_threshold(50_000)  # or it walks Numba's and SciPy's objects over and over as they load
    connection = Connection(int(descriptor))
    calls: SimpleQueue[bytes] = SimpleQueue()

    def listen() -> None:
        try:
            while True:
                calls.put(connection.recv_bytes())
        finally:
            os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    while True:
        function, args, kwargs = pickle.loads(calls.get())
        result = function(*args, **kwargs)
        with suppress(ConnectionError):
            connection.send(result)
