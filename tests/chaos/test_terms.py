"""A replica that loses the lease and wins it back, again and again, keeps nothing of its earlier terms."""

from tests.chaos.replica import Replica
from tests.chaos.rig import PATIENCE
from tests.support.waiting import wait_for

LEASE = "/apis/coordination.k8s.io/v1/namespaces/windlass-system/leases/windlass"
# Keeping each term's state would add about 60 MiB. The allocator's scattering adds about 8, with no more objects.
JOBS, TERMS, WARM_UP, MOST_GROWTH_MIB = 1000, 50, 10, 25


def test_memory_does_not_grow_over_50_terms(rig):
    for number in range(JOBS):
        rig.submit(f"held-{number}", hold=True)
    usual, memory = rig.operator, []
    usual.stop()
    rig.operator = Replica(rig.sandbox, "first", lease_seconds=8)
    try:
        rig.operator.start()
        for term in range(1, TERMS + 1):
            wait_for(lambda n=term: rig.metric("windlass_leader_terms_total") >= n, f"term {term}", PATIENCE)
            wait_for(lambda: rig.metric("windlass_jobs") == JOBS, "the leader to have seen every job", PATIENCE)
            memory.append(rig.metric("process_resident_memory_bytes") / 2**20)
            rig.admin.patch(LEASE, {"spec": {"holderIdentity": "another", "leaseDurationSeconds": 1}})
        assert rig.operator.crashes == []
    finally:
        rig.close()
        rig.operator = usual
    print(f"{memory[WARM_UP - 1]:.0f} MiB in term {WARM_UP}, {memory[-1]:.0f} MiB in term {TERMS}")
    assert memory[-1] - memory[WARM_UP - 1] < MOST_GROWTH_MIB
