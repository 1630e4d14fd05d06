"""The standby takes over from a leader that is deleted or paused."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

from tests.e2e.helm.common import LEASE_SECONDS, assert_each_ran_once, submit_counted, until
from tests.support.release import CORE
from tests.support.waiting import wait_for


def test_the_standby_takes_over_when_the_leaders_pod_is_deleted_under_load(site):
    leader = site.leader()
    (standby,) = site.replicas().keys() - {leader}
    jobs = [f"load-{number}" for number in range(16)]
    for name in jobs[:10]:
        submit_counted(site, name, "sleep 1")
    wait_for((site.sandbox.shared / "load-0.starts").exists, "the load to begin")

    def submit_the_rest():
        for name in jobs[10:]:
            submit_counted(site, name)  # None may be refused while the replica leaves.

    with ThreadPoolExecutor(1) as thread:
        began = time.monotonic()
        site.admin.delete(f"{CORE}/pods/{leader}")
        submitting = thread.submit(submit_the_rest)
        wait_for(lambda: site.leader() == standby, "the standby to lead")
        seconds = time.monotonic() - began
        submitting.result()

    print(f"the standby led {seconds:.1f} s after the deletion")
    assert seconds < LEASE_SECONDS * 7 / 8, "the lease ran out, and was not handed over"
    assert_each_ran_once(site, jobs)
    assert any(line.get("event") == "Scheduled" for line in site.log(standby))
    site.wait_for_replicas(2)


def test_a_paused_leader_is_replaced_and_does_nothing_when_it_wakes(site):
    submit_counted(site, "ahead", until("paused"), resources={"cpus": 6})
    site.wait("ahead", "Running")
    submit_counted(site, "behind")
    site.wait("behind", "Queued")
    leader = site.leader()
    pid, lines = site.pid(leader), len(site.log(leader))

    os.kill(pid, signal.SIGSTOP)
    try:
        began = time.monotonic()
        (site.sandbox.shared / "paused").touch()
        wait_for(lambda: site.leader() != leader, "the standby to lead")
        print(f"the standby led {time.monotonic() - began:.1f} s after the pause, with a lease of {LEASE_SECONDS} s")
        site.wait("behind", "Succeeded")
    finally:
        os.kill(pid, signal.SIGCONT)

    wait_for(lambda: "no longer the leader" in str(site.log(leader)[lines:]), "the old leader to step down")
    assert [line for line in site.log(leader)[lines:] if "event" in line] == []
    assert site.leader() != leader
    assert_each_ran_once(site, ["ahead", "behind"])
    site.wait_for_replicas(2)
