"""riem-planner inspect, on files that describe no robot to plan for, or one with no masses."""

import json

import pytest
from recordings import command
from robots import joint, link, random_tree, two_link, urdf


@pytest.fixture
def inspect(tmp_path, capsys):
    def run(text, *flags):
        (tmp_path / "arm.urdf").write_text(text)
        return command(capsys, "inspect", tmp_path / "arm.urdf", *flags)

    return run


@pytest.mark.parametrize(
    ("text", "joints", "reason"),
    [
        (two_link(elbow={"kind": "floating"}), 3, "fixed-base"),
        (urdf(link("table", 9)), 0, "no joint to plan"),
        (random_tree(0, 40), 41, "Choose fewer"),
    ],
)
def test_a_valid_file_is_shown_with_the_reason(inspect, text, joints, reason):
    status, output, _ = inspect(text, "--json")
    report = json.loads(output)
    assert (status, len(report["all_joints"])) == (0, joints)
    assert reason in report["warnings"][0]
    assert "nothing can be planned" in inspect(text)[1]


def test_all_faults_of_an_invalid_file_are_listed(inspect):
    status, output, errors = inspect(
        two_link(elbow={"axis": (0, 0, 0)}).replace('"3.0"/', '"-3"/', 1)
    )
    assert status == 2
    assert all(word in output for word in ("shoulder", "mass is negative", "axis is zero"))
    assert errors.count("error:") == 1


def test_a_bad_flag_is_still_an_error(inspect):
    assert inspect(two_link(), "--joints", "elbo")[:2] == (2, "")
    assert inspect(random_tree(0, 40), "--joints", "elbo")[:2] == (2, "")


def test_estimates_are_marked(inspect):
    text = two_link(link("hand"), joint("wrist", "tool", "hand"))
    report = json.loads(inspect(text, "--json")[1])
    assert [one["name"] for one in report["links"] if one["estimated"]] == ["hand"]
    assert "kg with estimates" in inspect(text)[1]
