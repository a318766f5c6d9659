"""Batches: streaming, workers that die, resuming, and other executors."""

import io
import json
import multiprocessing
import os
import select
import signal
import socket
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from robots import two_link

import riem_planner
from riem_planner import PlannerError, Robot, Status, plan, plan_batch
from riem_planner.batch.cluster import Cluster
from riem_planner.batch.dispatch import AHEAD
from riem_planner.batch.executors import open_executor
from riem_planner.batch.processes import WorkerProcesses

COMMAND = [sys.executable, "-m", "riem_planner.cli", "batch"]
PLANS, PARTIAL = Path("plans.jsonl"), Path("plans.jsonl.partial")

# A worker that opens fatal.urdf dies, as one would of a crash in a library. One that opens
# unlucky.urdf dies only the first time. Hashing them, which the parent does, is harmless.
CRASHES = """
import os, signal, sys
def crash(event, arguments):
    name = str(arguments[0]) if event == "open" else ""
    if name.endswith("fatal.urdf") or name.endswith("unlucky.urdf") and not os.path.exists("died"):
        open("died", "w").close()
        os.kill(os.getpid(), signal.SIGKILL)
sys.addaudithook(crash)
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(Path(riem_planner.__file__).parents[1]), os.pathsep)
    for name in ("arm", "fatal", "unlucky"):
        Path(f"{name}.urdf").write_text(two_link())


@pytest.fixture
def crashes(tmp_path, monkeypatch):
    """Applies CRASHES to each Python that starts from here on."""
    Path("sitecustomize.py").write_text(CRASHES)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), os.pathsep)


@pytest.fixture
def threads():
    with ThreadPoolExecutor(3) as executor:
        yield executor


def moves(count, **robots):
    """Requests that end at their own id; `fatal=2` gives that one the robot of that name."""
    names = {index: name for name, index in robots.items()}
    return [
        {"id": i, "urdf": f"{names.get(i, 'arm')}.urdf", "start": [0, 0], "goal": [i / 100, 0.5]}
        | {"duration": 2, "cost": "acceleration"}
        for i in range(count)
    ]


def as_lines(requests):
    return "".join(json.dumps(request) + "\n" for request in requests)


def check_results(count, failed=()):
    """Every request has its own result, once and in order, and nothing is left over."""
    records = [json.loads(line) for line in PLANS.read_text().splitlines()]
    assert [record["id"] for record in records] == list(range(count))
    assert [record["id"] for record in records if record["status"] != "ok"] == list(failed)
    for record in records:
        if record["id"] not in failed:
            assert_allclose(record["points"][-1]["positions"], [record["id"] / 100, 0.5], atol=1e-9)
    assert not PARTIAL.exists()
    return records


def leave_partial(requests, executor):
    plan_batch(requests, PLANS, executor=executor)
    PLANS.rename(PARTIAL)
    return PARTIAL.read_bytes()


def test_threads_give_the_plans_that_plan_gives(threads):
    requests, records = moves(24), []
    assert plan_batch(requests, records.append, executor=threads) == {Status.OK: 24}
    robot = Robot.from_urdf("arm.urdf")
    for request, record in zip(requests, records, strict=True):
        alone = plan(robot, request["start"], request["goal"], duration=2, cost="acceleration")
        assert record["cost"] == pytest.approx(alone.cost, rel=1e-9)
    assert threads.submit(int, "1").result() == 1  # the caller's executor is left running


def test_requests_from_python_may_hold_arrays_and_paths_and_bad_ones_cost_only_themselves(threads):
    good, stream = moves(1)[0], io.StringIO()
    requests = [
        good | {"urdf": Path("arm.urdf"), "goal": np.array([1, 0.5]), "duration": np.float32(2)},
        good | {"id": "function", "cost": lambda q, v, u: 1.0},
        good | {"id": "nan", "goal": [np.nan, 0]},
        None,
        "[" * 100_000,
        json.dumps(good | {"id": "text"}),
    ]
    statuses = plan_batch(requests, stream, executor=threads)
    records = [json.loads(line) for line in stream.getvalue().splitlines()]
    assert statuses == {Status.OK: 2, Status.INVALID_INPUT: 4}
    assert [record["id"] for record in records] == [0, "function", "nan", None, None, "text"]
    assert "function" in records[1]["message"]


def test_requests_are_read_only_a_fixed_distance_ahead():
    written, leads = [], []

    def requests():
        for index in range(10 * AHEAD):
            leads.append(index - len(written))
            yield {}

    class Stalling(ThreadPoolExecutor):
        def submit(self, *call):
            future = super().submit(*call)
            future.done = lambda: False
            return future

    with Stalling(2) as executor:
        plan_batch(requests(), written.append, executor=executor, jobs=2, progress=False)
    assert len(written) == 10 * AHEAD
    assert AHEAD < max(leads) <= 2 * AHEAD


def test_a_robot_is_read_again_by_the_next_batch(threads):
    records = []
    plan_batch(moves(6), records.append, executor=threads)
    Path("arm.urdf").write_text(two_link().replace("elbow", "knee"))
    plan_batch(moves(6), records.append, executor=threads)
    assert [record["joint_names"][1] for record in records] == 6 * ["elbow"] + 6 * ["knee"]


def test_the_default_is_a_worker_per_core_with_one_blas_thread(monkeypatch):
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "8")
    threads = "__import__('numpy'), len(__import__('os').listdir('/proc/self/task'))"
    with open_executor(None, None) as (executor, jobs):
        assert jobs == len(os.sched_getaffinity(0))
        assert executor.submit(eval, f"({threads})[1]").result() == 2  # the other awaits calls


def test_a_worker_that_dies_idle_costs_no_call():
    with WorkerProcesses(1) as executor:
        first = executor.submit(os.getpid).result()
        os.kill(first, signal.SIGKILL)
        os.waitid(os.P_PID, first, os.WEXITED | os.WNOWAIT)
        assert executor.submit(os.getpid).result() != first


def test_only_the_request_that_always_kills_its_worker_fails(crashes):
    statuses = plan_batch(moves(12, unlucky=1, fatal=8), PLANS, jobs=1)
    assert statuses == {Status.OK: 11, Status.CANCELLED: 1}
    assert "signal 9" in check_results(12, failed=[8])[8]["message"]


def test_a_batch_outlives_a_process_pool_that_breaks(crashes, caplog):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        plan_batch(moves(8, unlucky=3), PLANS, executor=executor, jobs=1)
    assert "executor broke" in caplog.text
    check_results(8)


def test_an_executor_that_stops_ends_the_batch_and_blames_no_request(threads):
    def requests():
        for request in moves(8):
            if request["id"] == 5:
                stopping.shutdown()
            yield request

    with ThreadPoolExecutor(1) as stopping, pytest.raises(PlannerError, match="workers cannot"):
        plan_batch(requests(), PLANS, executor=stopping)
    assert len(PARTIAL.read_text().splitlines()) == 5
    plan_batch(moves(8), PLANS, executor=threads)
    check_results(8)


def test_a_dask_cluster_plans_and_loses_a_worker(crashes):
    import dask
    from distributed import LocalCluster

    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        LocalCluster(
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            n_workers=1,
            threads_per_worker=2,
        ) as cluster,
    ):
        statuses = plan_batch(moves(10, fatal=4), PLANS, executor=cluster.scheduler_address)
    assert statuses == {Status.OK: 9, Status.CANCELLED: 1}
    assert "worker" in check_results(10, failed=[4])[4]["message"]


@pytest.fixture
def scheduler():
    """A Dask scheduler with no workers, in a process of its own: the process and its address."""
    script = """
import asyncio, distributed, signal
async def serve():
    local = {"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"}
    async with distributed.Scheduler(port=0, **local) as scheduler:
        stop = asyncio.Event()
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)
        print(scheduler.address, flush=True)
        await stop.wait()
asyncio.run(serve())
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as process:
        yield process, process.stdout.readline().decode().strip()
        process.kill()


@pytest.mark.parametrize("end", ["SIGKILL", "SIGTERM", "SIGSTOP"])
def test_a_batch_whose_scheduler_is_lost_ends_and_resumes(scheduler, threads, monkeypatch, end):
    process, address = scheduler
    for name in ("cluster._PATIENCE", "cluster._ASK_EVERY", "executors._CLOSE_SECONDS"):
        monkeypatch.setattr(f"riem_planner.batch.{name}", 0.5)
    kept, submit = leave_partial(moves(2), threads), Cluster.submit

    def submit_and_end(*call):
        future = submit(*call)
        process.send_signal(getattr(signal, end))
        return future

    monkeypatch.setattr(Cluster, "submit", submit_and_end)
    with pytest.raises(PlannerError, match=f"scheduler at {address} has stopped"):
        plan_batch(moves(5), PLANS, executor=address, jobs=1)
    assert PARTIAL.read_bytes() == kept
    plan_batch(moves(5), PLANS, executor=threads)
    check_results(5)


def test_a_result_that_is_lost_with_its_dask_worker_ends_its_future(monkeypatch):
    """The task has finished, but fetching it fails, as when its second worker dies too."""
    from distributed import Client

    async def lost(*_, **__):
        raise ChildProcessError("the worker died")

    local = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    quiet = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with Client(processes=False, n_workers=1, scheduler_kwargs=quiet, **local) as client:
        monkeypatch.setattr(client, "_gather", lost)
        with open_executor(client.get_executor(), 1) as (executor, _):
            assert isinstance(executor.submit(int, "1").exception(60), ChildProcessError)


def test_a_scheduler_that_does_not_answer_is_refused(monkeypatch):
    monkeypatch.setattr("riem_planner.batch.executors._CONNECT_SECONDS", 0.2)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(PlannerError, match="cannot reach"):
            plan_batch(moves(1), PLANS, executor=address)


def test_a_scheduler_needs_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(PlannerError, match="pip install distributed"):
        plan_batch(moves(1), PLANS, executor="unused")


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGKILL, -9), (signal.SIGTERM, 130)])
def test_a_command_that_is_stopped_leaves_no_worker_and_resumes(threads, stop, status):
    PLANS.write_text("older")
    pipe, command = subprocess.PIPE, [*COMMAND, "-", "-o", PLANS, "--jobs", "1"]
    requests = moves(30)
    requests[2]["goal"] = [0, 9]
    with subprocess.Popen(command, stdin=pipe, stderr=pipe, text=True) as process:
        process.stdin.write(as_lines(requests[:20]))
        process.stdin.flush()
        assert any("goal_out_of_range" in line for line in process.stderr)
        with pytest.raises(PlannerError, match="another batch"):
            plan_batch(requests, PLANS, executor=threads)
        process.send_signal(stop)
        errors = process.stderr.read()  # which ends only when the worker has ended too
        assert process.wait() == status
    assert "Traceback" not in errors
    assert (PARTIAL.name in errors) == (stop == signal.SIGTERM)
    assert PLANS.read_text() == "older"
    kept = PARTIAL.read_text().rpartition("\n")[0]
    statuses = plan_batch(requests, PLANS, executor=threads)
    assert statuses == {Status.OK: 29, Status.GOAL_OUT_OF_RANGE: 1}
    assert PLANS.read_text().startswith(kept)  # solve_time would differ in a second plan
    check_results(30, failed=[2])


def test_a_pipe_gets_each_answer_before_the_next_request():
    pipe = subprocess.PIPE
    with subprocess.Popen([*COMMAND, "-", "-j", "1"], stdin=pipe, stdout=pipe) as process:
        for request in moves(2):
            process.stdin.write(as_lines([request]).encode())
            process.stdin.flush()
            assert select.select([process.stdout], [], [], 300)[0]
            assert json.loads(process.stdout.readline())["id"] == request["id"]
    assert process.returncode == 0


def test_a_batch_resumes_from_a_cut_at_any_byte(threads):
    whole = leave_partial(moves(3), threads)
    first = whole.index(b"\n") + 1
    for cut in (0, 1, first - 1, first, first + 1, first + 99, len(whole) - 1, len(whole)):
        PARTIAL.write_bytes(whole[:cut])
        assert plan_batch(moves(3), PLANS, executor=threads) == {Status.OK: 3}
        assert PLANS.read_bytes().startswith(whole[:cut].rpartition(b"\n")[0])
        check_results(3)


@pytest.mark.parametrize(
    ("requests", "file", "text", "reason"),
    [
        ([moves(3)[0], moves(3)[1] | {"duration": 3}, moves(3)[2]], None, "", "line 2"),
        (moves(3)[::-1], None, "", "line 1"),
        (moves(2), None, "", "more results"),
        (moves(3), "arm.urdf", two_link().replace('"1.5"', '"1.6"'), "a file that it names"),
        (moves(3), PARTIAL, "my notes", "not a batch's result"),
    ],
    ids=["edited", "reordered", "fewer", "robot", "foreign"],
)
def test_results_of_other_requests_are_refused_and_kept(threads, requests, file, text, reason):
    leave_partial(moves(3), threads)
    if file:
        Path(file).write_text(text)
    before = PARTIAL.read_bytes()
    with pytest.raises(PlannerError, match=f"cannot resume.*{reason}"):
        plan_batch(requests, PLANS, executor=threads)
    assert PARTIAL.read_bytes() == before
    assert not PLANS.exists()


@pytest.mark.parametrize(
    ("change", "word"),
    [
        ({"requests": moves(1)[0]}, "iterable"),
        ({"requests": []}, "no request"),
        ({"output": None}, "output must be"),
        ({"output": "arm.urdf"}, "also an input"),
        ({"jobs": 0}, "jobs"),
        ({"executor": 2}, "executor must be"),
        ({"executor": ""}, "address"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_arguments_are_refused_and_leave_nothing(change, word):
    before = {path: path.read_text() for path in Path().iterdir()}
    with pytest.raises(PlannerError, match=word):
        plan_batch(**{"requests": moves(1), "output": PLANS} | change)
    assert {path: path.read_text() for path in Path().iterdir()} == before
