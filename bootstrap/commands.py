"""The command line of ./run."""

from __future__ import annotations

import os
import signal
import subprocess
import sys

from bootstrap.browser import with_browser
from bootstrap.cache import SOURCE, SetupError, say
from bootstrap.environment import environment
from bootstrap.workspace import sourced_variables

USAGE = """\
usage: ./run demo [--output DIR]   swing the double pendulum up in Gazebo, over ROS 2
       ./run demo --arm            pick and place round an obstacle, with a 6-joint arm
       ./run demo --view           see a palletising cell in a browser, and drag its goals
       ./run demo --pendubot       swing up and balance, with no motor on the elbow
       ./run test [PYTEST ARGS]    run ruff, mypy and pytest
       ./run COMMAND [ARGS]        run any command, with the workspace built and sourced

Each first installs what is missing, under ~/.cache/riem_planner (or $XDG_CACHE_HOME)."""

CHECKS = (["ruff", "check"], ["ruff", "format", "--check"], ["mypy"])
SUITES = [
    ["pytest", "--numprocesses=auto", "--maxprocesses=4", "--dist=loadfile", "--ignore=test/ros"],
    ["pytest", "test/ros"],  # these run several nodes against a clock, so they get every core
]


def main(arguments: list[str]) -> int:
    if not arguments or arguments[0] in ("-h", "--help"):
        print(USAGE, file=sys.stdout if arguments else sys.stderr)
        return 0 if arguments else 2
    try:
        variables = sourced_variables(environment())
        if arguments[0] == "test":
            return _test(arguments[1:], with_browser(variables))
        if arguments[0] == "demo" and "--view" in arguments:
            flags = [word for word in arguments[1:] if word != "--view"]
            arguments = ["riem-planner", "view", str(SOURCE / "examples/palletising.yaml"), *flags]
        if arguments[0] == "demo":
            arguments = ["python", "-m", "riem_planner.ros.demo", *arguments[1:]]
        return _become(arguments, variables)
    except (SetupError, OSError) as error:
        say(str(error))
        return 1
    except KeyboardInterrupt:
        say("interrupted; the same command goes on from the last finished step")
        return 130


def _test(pytest_arguments: list[str], variables: dict[str, str]) -> int:
    """Run every check, even after one has failed, so that one run shows all that is wrong."""
    failed = []
    variables = {**variables, "OMP_NUM_THREADS": "1"}  # BLAS threads only spin beside other tests
    suites = [["pytest", *pytest_arguments]] if pytest_arguments else SUITES
    for command in (*CHECKS, *suites):
        say(" ".join(command))
        if subprocess.call(command, cwd=SOURCE, env=variables):
            failed.append(" ".join(command))
    if failed:
        say("failed: " + "; ".join(failed))
    return 1 if failed else 0


def _become(command: list[str], variables: dict[str, str]) -> int:
    """Replace this process, so that signals and the exit status are the command's own."""
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and exec would keep that
    try:
        os.execvpe(command[0], command, variables)
    except FileNotFoundError:
        say(f"{command[0]}: command not found\n{USAGE}")
        return 127
