"""The jobs that faults are tried on: gangs, an array, dependencies and a preemption, under a limit and a maximum."""

from tests.chaos.checker import FINISHED
from tests.chaos.rig import PATIENCE, persist
from tests.support.waiting import wait_for
from tests.support.windlass import lasts


def configure(rig):
    rig.apply(
        "SchedulingPolicy",
        qos={"low": {"preemptible": True}, "urgent": {"preemptor": True, "priority": 1000}},
        users={"*": {"qos": {"allowed": ["low", "urgent"]}}},
        preemption={"gracePeriod": 1},
        execution={"killDelay": 1},
    )
    rig.apply("NodePool", "three", nodeNames=["sim-1", "sim-2", "sim-3"])
    rig.apply("NodePool", "one", nodeNames=["sim-4"])
    rig.apply("Queue", nodePools=["three"], capacity={"maximum": {"cpus": 20}}, limits={"runningJobs": 3})
    rig.apply("Queue", "contested", nodePools=["one"])


def submit(rig, prefix, members=2):
    """More than the limit, the maximum and the nodes allow at once, so that a job that is not counted shows."""
    whole_node = {"queue": "contested", "resources": {"ppn": 8}}
    jobs = {
        "gang": {"resources": {"nodes": 2, "ppn": 6}},
        "once": {"resources": {"nodes": 3, "ppn": 4}, "rerunnable": False},
        "array": {"array": {"indices": f"1-{members}"}, "resources": {"ppn": 3}, "rerunnable": False},
        "after": {"dependsOn": [{"job": f"{prefix}-{name}"} for name in ("gang", "array")], "rerunnable": False},
        "victim": {**whole_node, "qos": "low", "env": lasts()},
        "urgent": {**whole_node, "qos": "urgent", "dependsOn": [{"job": f"{prefix}-victim", "condition": "After"}]},
    }
    ann = rig.user("ann")
    for name, spec in jobs.items():
        persist(lambda name=name, spec=spec: rig.submit(f"{prefix}-{name}", by=ann, **spec))
    return [f"{prefix}-{name}" for name in jobs]


def finish(rig, names, patience=PATIENCE):
    """Every job must succeed but the victim, which is cancelled once it runs again."""
    victim = next(name for name in names if name.endswith("-victim"))

    def phases():
        return {name: rig.seen(name).get("phase") for name in names}

    def wait(condition, what):
        try:
            wait_for(condition, what, patience)
        except AssertionError as error:
            raise AssertionError(f"{error}\n{ {name: rig.seen(name) for name in names} }") from None

    wait(lambda: all(phase in FINISHED for name, phase in phases().items() if name != victim), "the jobs to end")
    wait(lambda: phases()[victim] == "Running", "the victim to run again")
    persist(lambda: rig.change(victim, cancel=True))
    wait(lambda: phases()[victim] in FINISHED, "the victim to stop")
    assert phases() == dict.fromkeys(names, "Succeeded") | {victim: "Cancelled"}
    assert "(Preempted)" in rig.seen(victim)["lastSetback"]


def run(rig, prefix, members=2, patience=PATIENCE):
    finish(rig, submit(rig, prefix, members), patience)
