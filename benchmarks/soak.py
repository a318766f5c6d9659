"""Many goals from four clients, at a planner that moves the 6-joint arm in Gazebo.

    ./run python benchmarks/soak.py [--goals 2000]

It prints its figures as JSON, and fails if a goal has no result or several, or if the planner's
memory or latency at the end is more than 20% above that after the first 100 goals.
"""

import argparse
import json
import multiprocessing
import random
import re
import statistics
import sys
import time
from collections import Counter
from pathlib import Path

from riem_planner.ros.loopback import confine

CLIENTS, FIRST, PROBES, GROWTH = 4, 100, 100, 1.2
HOME = [0.0, 0.1, 1.4, 0.0, 1.5, 0.0]
ROUND = ["plan"] * 14 + ["bad"] * 4 + ["cancel"] * 4 + ["move"] * 2 + ["move and cancel"]
BAD = [
    {"goal": [9.0] * 6},
    {"goal": [0.0]},
    {"goal": HOME, "cost": "cheap"},
    {"goal": {"frame": "nowhere", "position": [0, 0, 0]}},
]


def near_home(chance):
    return [angle + chance.uniform(-0.3, 0.3) for angle in HOME]


def ask(planner, kind, chance):
    """The status of one goal."""
    from riem_planner import PlannerError

    try:
        if kind == "plan":
            return planner.plan(near_home(chance), start=HOME).status
        if kind == "bad":
            return planner.plan(**chance.choice(BAD), start=HOME).status
        goal = planner.move(near_home(chance))
        if kind != "move":
            goal.wait(0.0 if kind == "cancel" else 0.4)
            goal.cancel()
        return goal.result().status
    except PlannerError as error:
        return str(error.status)


def client(index, orders, answers):
    """Gives as many goals as it is told to, again and again."""
    from riem_planner.ros.client import Client

    chance = random.Random(index)
    with Client(timeout=600) as planner:
        for count in iter(orders.get, None):
            done = []
            while len(done) < count:
                for kind in chance.sample(ROUND, len(ROUND))[: count - len(done)]:
                    began = time.perf_counter()
                    done.append((kind, ask(planner, kind, chance), time.perf_counter() - began))
            answers.put(done)


def measure(planner, pid):
    """The planner's memory, and the time that one plan takes, while its results are still kept."""

    def processor_time():
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / 100

    resident = int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])
    times, used = [], processor_time()
    for _ in range(PROBES):
        began = time.perf_counter()
        planner.plan([0.3, 0.3, 1.2, 0.2, 1.3, 0.2], start=HOME)
        times.append(time.perf_counter() - began)
    return {
        "memory_mb": resident / 1024,
        "latency_ms": 1e3 * statistics.median(times),
        "processor_ms": 1e3 * (processor_time() - used) / PROBES,
    }


def soak(goals):
    from action_msgs.msg import GoalStatus, GoalStatusArray
    from rclpy.qos import qos_profile_action_status_default as status_qos
    from rclpy.serialization import deserialize_message

    from riem_planner.inputs.files import locate
    from riem_planner.ros.client import Client
    from riem_planner.ros.demo.pick_and_place import PARAMETER_FILE
    from riem_planner.ros.demo.run import EXECUTABLES
    from riem_planner.ros.processes import NodeProcesses

    spawn, endings, latest = multiprocessing.get_context("spawn"), {}, []
    orders, answers = [spawn.Queue() for _ in range(CLIENTS)], spawn.Queue()

    def note_endings(seconds=0.5):
        """By the action's own status topic, which lists each goal for as long as it is kept."""
        time.sleep(seconds)
        latest.clear()
        until = time.monotonic() + 0.2
        nodes.wait(lambda: latest or time.monotonic() > until, "the statuses")
        for item in deserialize_message(latest[-1], GoalStatusArray).status_list if latest else ():
            seen = endings.setdefault(bytes(item.goal_info.goal_id.uuid), set())
            seen |= {item.status} if item.status >= GoalStatus.STATUS_SUCCEEDED else set()

    def stage(count):
        for queue in orders:
            queue.put(count // CLIENTS)
        while answers.qsize() < CLIENTS:
            if not all(process.is_alive() for process in processes):
                sys.exit("a client has died")
            note_endings()
        note_endings(0.0)
        done = [answers.get() for _ in range(CLIENTS)]
        figures = measure(planner, nodes.pid("planner_node"))
        note_endings()
        return done, figures

    with NodeProcesses("soak") as nodes:
        for executable in EXECUTABLES:
            nodes.start(executable, locate(PARAMETER_FILE))
        topic = "riem_planner/plan_trajectory/_action/status"
        nodes.node.create_subscription(GoalStatusArray, topic, latest.append, status_qos, raw=True)
        processes = [
            spawn.Process(target=client, args=(index, queue, answers), daemon=True)
            for index, queue in enumerate(orders)
        ]
        with Client(timeout=600) as planner:
            planner.move(HOME).result()
            for process in processes:
                process.start()
            (early, first), (late, last) = stage(FIRST), stage(goals - FIRST)
        for queue, process in zip(orders, processes, strict=True):
            queue.put(None)
            process.join()

    def crowded(part):
        times = [time for done in late for kind, _, time in done[part] if kind == "plan"]
        return 1e3 * statistics.median(times)

    first["crowded_ms"], last["crowded_ms"] = crowded(slice(100)), crowded(slice(-100, None))
    results = [item for done in (*early, *late) for item in done]
    return {
        "goals": len(results),
        "statuses": Counter(f"{kind}: {status}" for kind, status, _ in sorted(results)),
        "ended_once": sum(len(seen) == 1 for seen in endings.values()) - 2 * PROBES - 1,
        "ended_otherwise": sum(len(seen) != 1 for seen in endings.values()),
        "after_the_first_100": first,
        "at_the_end": last,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument(
        "--goals", type=int, default=2000, choices=range(200, 100_001, 100), metavar="N"
    )
    goals = parser.parse_args().goals
    confine()
    figures = soak(goals)
    print(json.dumps(figures, indent=2))
    before, after = figures["after_the_first_100"], figures["at_the_end"]
    steady = all(after[key] <= GROWTH * before[key] for key in ("memory_mb", "latency_ms"))
    faults = [
        name for name in figures["statuses"] if name.endswith(("internal_error", "no_planner"))
    ]
    sys.exit(not (steady and figures["ended_once"] == goals and not faults))
