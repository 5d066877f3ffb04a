"""The scoreboard's targets, which hold for the mean of three seeds."""

from testbed.scoreboard import lines


def test_every_line_meets_its_target():
    found = lines.summary(lines.run(lines.board(), range(3)))
    assert found.keys() == lines.TARGETS.keys()
    assert {line: v for line, (v, low, high) in found.items() if not low <= v <= high} == {}
