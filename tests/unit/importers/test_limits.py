"""An imported limit leaves no cluster idle without a warning."""

import pytest

from tests.support import builders
from tests.support.importing import Import, queue, server
from windlass.policy.site import Site

ANN = builders.user("ann", "lab")
ANY_JOB = "USERCFG[ann] ADEF=grant QDEF=hi\n"

NODE_LIMITS = {
    "the server's total": {"qmgr": server(resources_available__nodect=3)},
    "a queue's total": {"qmgr": queue(resources_available__nodect=3)},
    "a total of nodes": {"qmgr": queue(resources_available__nodes=3)},
    "each user's": {"qmgr": queue(max_user_res__nodect=3)},
    "each group's": {"qmgr": server(max_group_res__nodect=3)},
    "PBS Pro's for all": {"qmgr": queue(max_run_res__nodect="[o:PBS_ALL=3]")},
    "PBS Pro's for one user": {"qmgr": queue(max_run_res__nodect="[u:ann=3]")},
    "PBS Pro's on waiting jobs": {"qmgr": server(max_queued_res__nodect="[u:PBS_GENERIC=3]")},
    **{
        line: {"maui": ANY_JOB + line}
        for line in (
            "USERCFG[DEFAULT] MAXNODE=3",
            "GROUPCFG[lab] MAXNODES=3,3",
            "ACCOUNTCFG[grant] MAXNODE=3",
            "QOSCFG[hi] MAXNODE=3",
            "CLASSCFG[q] MAXNODE=3",
            "CLASSCFG[DEFAULT] MAXNODEPERUSER=3",
            "CLASSCFG[q] MAXNODE[USER:ann]=3",
            "MAXNODEPERUSERCOUNT 3",
            "CLASSCFG[DEFAULT] MAXNODE=3\nCLASSCFG[q] MAXNODE=0",
        )
    },
}


def imported(qmgr="", **files):
    return Import(qmgr=queue() + qmgr, nodes="n[1-3] np=4", **files)


def started_of_five(done):
    """Jobs of one CPU, on three nodes of four."""
    cluster = builders.Cluster(Site(done.reread(), builders.nodes(3, cpus=4)))
    cluster.submit(**{f"job{number}": builders.job(queue="q", by=ANN) for number in range(5)}).cycle()
    return len(cluster.state.running)


@pytest.mark.parametrize("files", NODE_LIMITS.values(), ids=NODE_LIMITS)
def test_a_limit_on_nodes_warns_of_how_it_counts(files):
    done = imported(**files)
    assert started_of_five(done) == 3
    assert "reached by 3 jobs of one CPU, even on one node, and can leave the rest idle" in done.warnings


NO_LIMITS = {
    "Maui ignored the server's nodect": {"qmgr": server(resources_available__nodect=3), "maui": ANY_JOB},
    "Maui ignored a queue's ncpus": {"qmgr": queue(resources_available__ncpus=3), "maui": ANY_JOB},
    "Maui read 0 nodes as unset": {"maui": "USERCFG[ann] MAXNODE=0"},
    "Maui read 0 jobs as unset": {"maui": "CLASSCFG[q] MAXJOB=0,0"},
    "a bound on one job": {"qmgr": queue(resources_max__nodect=3), "maui": "CLASSCFG[q] MAX.NODE=3"},
}


@pytest.mark.parametrize("files", NO_LIMITS.values(), ids=NO_LIMITS)
def test_what_held_no_job_back_holds_none_back(files):
    done = imported(**files)
    assert (started_of_five(done), done.unsupported) == (5, [])
    assert "idle" not in done.warnings


@pytest.mark.parametrize(
    "limit", [{"max_running": 0}, {"resources_available__ncpus": 0}, {"max_run": "[o:PBS_ALL=0]"}], ids=str
)
def test_a_limit_of_zero_is_warned_of(limit):
    assert "A limit of 0 lets no job through" in imported(queue(**limit)).warnings
