"""Reserved nodes drain in time, and take only the jobs that the reservation admits."""

import pytest

from tests.support.builders import Cluster, accept, job, nodes, policy, queue, refusal, reservation, site, starts, user
from windlass.api.units import DAY, format_time, parse_time
from windlass.policy.reservations import windows

ALL = {"nodePools": ["default"]}


def test_maintenance_drains_nodes_in_time():
    cluster = Cluster(reservation(**ALL, start=100, end=200))
    cluster.submit(long=job(walltime=101), endless=job(walltime=None), short=job(walltime=100))
    assert cluster.cycle() == {"long": "Reservation@200", "endless": "Reservation", "short": "n1:1"}
    assert cluster.message("endless") == (
        "it has no walltime, so it would run into Reservation/window, whose spec.access does not admit it"
    )


@pytest.mark.parametrize(
    "access",
    [
        {"users": ["ann"]},
        {"groups": ["ce"]},
        {"queues": ["top"]},
        {"qos": ["gold"]},
        {"accounts": ["lab"]},
        {"accounts": ["*"]},
    ],
)
def test_one_match_admits_a_job(access):
    cluster = site(
        [queue(), queue("top"), queue("q", parent="top", qos={"default": "gold"})],
        policy(qos={"gold": {}}, users={"ann": {"account": "lab"}}),
        reservation(**ALL, end=500, access=access),
    )
    assert starts(cluster, bo=job(by="bo"), ann=job(by=user("ann", "ce"), queue="q")) == {"ann": 0, "bo": 500}


def test_a_reservation_of_some_nodes_leaves_the_others():
    cluster = Cluster(nodes(3), reservation(**ALL, nodeCount=2)).submit(two=job(nodes=2), one=job())
    assert cluster.cycle() == {"two": "Reservation", "one": "n3:1"}


@pytest.mark.parametrize("mode", ["Easy", "None"])
def test_a_job_waits_for_its_reservation_without_holding_up_others(mode):
    course = reservation(nodeNames=["n2"], start=900, end=1000, access={"users": ["ann"]})
    cluster = Cluster(course, policy(backfill={"mode": mode}))
    cluster.submit(tied=job(reservation="window"), first=job(by="bo"), wide=job(by="bo", cpus=16))
    assert cluster.cycle() == {"tied": "Reservation@900", "first": "n1:1", "wide": "Resources@100"}


@pytest.mark.parametrize(
    ("submission", "expected"),
    [
        (job(reservation="windw"), 'Reservation: spec.reservation: there is no reservation "windw"; did you mean'),
        (job(reservation="window", by="bo"), 'AccessDenied: Reservation/window spec.access does not admit user "bo"'),
        (job(reservation="window", walltime=601), "Reservation: spec.walltime must be set, and at most the 10m left"),
        (job(reservation="window", walltime=None), "Reservation: spec.walltime must be set, and at most the 10m left"),
        (job(reservation="window", nodes=2), "NeverFits"),
    ],
)
def test_a_job_that_cannot_use_its_reservation_is_refused(submission, expected):
    cluster = site(reservation(nodeNames=["n1"], end=600, access={"users": ["ann"]}))
    assert refusal(accept, cluster, submission).startswith(expected)


def test_a_recurring_window_follows_the_local_clock():
    nights = {"days": ["Sat", "Sun"], "startTime": "22:00", "duration": "8h", "timeZone": "Europe/Stockholm"}
    found = windows(reservation(**ALL, recurrence=nights).spec, parse_time("2027-03-27T23:00:00Z"))
    assert [(format_time(start), format_time(end)) for start, end in found[:3]] == [
        ("2027-03-27T21:00:00Z", "2027-03-28T04:00:00Z"),
        ("2027-03-28T20:00:00Z", "2027-03-29T04:00:00Z"),
        ("2027-04-03T20:00:00Z", "2027-04-04T04:00:00Z"),
    ]


def test_a_job_waits_for_a_gap_that_is_long_enough():
    weekdays = {"days": ["Mon", "Tue", "Wed", "Thu", "Fri"], "startTime": "08:00", "duration": "4h"}
    cluster = Cluster(reservation(**ALL, recurrence=weekdays), policy(backfill={"depth": 3}))
    cluster.submit(week=job(walltime=7 * DAY), weekend=job(walltime=2 * DAY), night=job(walltime=9 * 3600))
    # Time 0 is a Thursday at midnight.
    assert cluster.cycle() == {"week": "Reservation", "weekend": "Reservation@129600", "night": "Reservation@43200"}


def test_a_recurring_reservation_closes_nothing_before_it_begins():
    later = reservation(**ALL, start=900 * DAY, recurrence={"duration": "1h"})
    assert Cluster(later).submit(it=job(walltime=500 * DAY)).cycle() == {"it": "n1:1"}


def test_a_job_that_a_distant_reservation_puts_off_leaves_the_booking_to_the_next():
    cluster = Cluster(
        nodes(2), reservation(**ALL, start=10**6, end=2 * 10**6), reservation("later", **ALL, start=10**7)
    )
    cluster.running(first=job(ppn=8, walltime=100))
    cluster.submit(put_off=job(walltime=2 * 10**6), wide=job(nodes=2, ppn=8), small=job(walltime=500))
    assert cluster.cycle() == {"put_off": "Reservation@2e+06", "wide": "Resources@100", "small": "Priority"}
    assert "would run into Reservation/window, whose" in cluster.message("put_off")
