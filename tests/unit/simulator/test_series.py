"""The plotted series, on a trace small enough to work out on paper."""

import math
from itertools import pairwise

import pytest

from windlass.api.units import DAY
from windlass.simulator import report, series
from windlass.simulator.series import Stay
from windlass.simulator.swf import Trace, TraceJob

# On 4 CPUs the first three run in turn, the fourth backfills, and the last is refused.
JOBS = [(0, 100, 2, 100), (0, 100, 4, 100), (0, 50, 1, 500), (0, 5, 1, 20), (0, 5, 9, 5)]
EDGES = [1000, 1080, 1160, 1240, 1250]


@pytest.fixture
def jobs():
    trace = Trace([TraceJob(*job, 1, 1, 1) for job in JOBS], cpus=4, start=1000, unusable=0)
    return series.stays(report.simulate(trace, report.make_site([], [], 4)).outcomes)


def test_a_refused_job_is_left_out(jobs):
    assert jobs == [(1000, 1000, 1100, 2), (1000, 1100, 1200, 4), (1000, 1200, 1250, 1), (1000, 1000, 1005, 1)]


def test_utilization_is_weighted_by_time(jobs):
    expected = [(2 * 80 + 5) / 320, (2 * 20 + 4 * 60) / 320, (4 * 40 + 40) / 320, 10 / 40]
    assert series.utilization(jobs, 4, EDGES) == pytest.approx(expected)


def test_queue_depth_is_weighted_by_time(jobs):
    assert series.queue_depth(jobs, EDGES) == pytest.approx([2, (2 * 20 + 60) / 80, 40 / 80, 0])


def test_the_distribution_of_waits(jobs):
    assert series.started_within(jobs, [0, 99, 100, 199, 200]) == [0.5, 0.5, 0.75, 0.75, 1]


def test_a_job_that_never_starts_is_queued_to_the_end_and_has_no_wait():
    jobs = [Stay(0, 0, 20, 1), Stay(5, math.inf, math.inf, 1)]
    assert series.queue_depth(jobs, [0, 10, 20]) == [0.5, 1]
    assert series.utilization(jobs, 2, [0, 10, 20]) == [0.5, 0.5]
    assert (series.started_within(jobs, [0]), series.longest_wait(jobs)) == ([1], 0)


@pytest.mark.parametrize(
    ("end", "widths"), [(0, [1]), (252, [5] * 50 + [2]), (1000 * DAY, [14 * DAY] * 71 + [6 * DAY])]
)
def test_bins_are_round_and_cover_the_longest_replay(end, widths):
    edges = series.bin_edges([[Stay(0, 0, 0, 1)], [Stay(0, 0, end, 1)]])
    assert (edges[0], [right - left for left, right in pairwise(edges)]) == (0, widths)
