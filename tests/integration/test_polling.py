"""Commands read jobs from the API server's cache, ask for few, and are never told less than the user knows."""

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.pbs import Login, number
from tests.support.waiting import wait_for
from tests.support.windlass import manifest
from windlass.client.jobs import Jobs, jobs_path
from windlass.client.last_seen import LastSeen
from windlass.client.lookup import Lookup
from windlass.kube import kubeconfig
from windlass.kube.client import Client
from windlass.pbs.jobs import list_jobs


class Watched(Client):
    """Notes what its lists bring. With `late`, a read of the cache gets what etcd held at that version."""

    def __init__(self, path, late=None):
        super().__init__(kubeconfig.load(str(path)))
        self.late, self.lists, self.names = late, 0, set()

    def page(self, path, **params):
        if self.late and params.get("resourceVersion") is not None:
            params |= {"resourceVersion": self.late, "resourceVersionMatch": "Exact"}
        page = super().page(path, **params)
        self.lists += 1
        self.names.update(item["metadata"]["name"] for item in page["items"])
        return page


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


def hold(windlass, user, count, **spec):
    """Their numbers."""
    jobs, stem = Jobs(windlass.user(user)), user.replace("@", "-")
    made = [jobs.submit(manifest("Job", f"{stem}-{n}", hold=True, **spec)) for n in range(count)]
    return [jobs.wait(job, lambda job: job.number is not None, 60).number for job in made]


def decoded_from_etcd(windlass):
    text = b"".join(windlass.admin.stream("/metrics")).decode()
    lines = [line for line in text.splitlines() if line.startswith("apiserver_storage_list_evaluated_objects_total")]
    samples = (sample for family in text_string_to_metric_families("\n".join(lines)) for sample in family.samples)
    return sum(s.value for s in samples if s.labels["resource"].startswith("jobs") and "windlass" in str(s.labels))


def decoded_for_commands(simulated):
    hold(simulated, "bob", 12)
    ids, ann = list(map(str, hold(simulated, "ann", 9))), Login(simulated, "ann", simulated.sandbox.shared)
    before = decoded_from_etcd(simulated)
    assert (len(ann.states()), len(ann.states(*ids))) == (21, 9)
    assert list(map(number, ann.out("qselect", "-u", "ann", "-s", "H").split())) == list(map(int, ids))
    assert ann.run("qstat", "999999").returncode == 153
    ann.qsub("-W", f"depend=afterok:{':'.join(ids)}")
    for command in (["showq"], ["checkjob", ids[0]], ["qhold", *ids], ["qdel", "all"]):
        ann.out(*command)
    assert "has not started" in ann.run("windlass", "logs", ids[0]).stderr
    after = decoded_from_etcd(simulated)
    list(simulated.admin.list(jobs_path()))
    assert decoded_from_etcd(simulated) == after + 22  # So the metric does count such a list.
    return after - before


def test_no_command_has_etcd_go_through_the_jobs(simulated):
    """A command rightly reads etcd while the server's cache is behind, as on a busy machine. So there are 3 tries."""

    def one_try():
        with simulated.fresh():
            return decoded_for_commands(simulated)

    assert 0 in (one_try() for _ in range(3))


def test_many_ids_take_a_few_lists_that_leave_out_other_peoples_jobs(simulated):
    others, own = hold(simulated, "bob", 3), hold(simulated, "ann", 30)
    client = Watched(simulated.kubeconfig("ann"))
    array = Jobs(client).submit(manifest("Job", "array", array={"indices": "1-2"}))
    array = Jobs(client).wait(array, lambda job: job.finished, 60)
    numbers = [*own, array.number, others[0], 999999]
    lookup = Lookup(Jobs(client), map(str, numbers))
    assert [tree and tree.head.number for tree in map(lookup.tree, numbers)] == [*numbers[:-1], None]
    assert [member.stored for member in lookup.tree(array.number).expanded()] == [True, True]
    assert client.lists <= 8
    assert {name for name in client.names if name.startswith("bob")} == {"bob-0"}


def test_a_user_is_found_by_the_first_part_of_an_address(simulated):
    for user in ("ann@a.org", "bob@a.org", "cy@b.org", "di"):
        hold(simulated, user, 1)
    for users, found, read in (
        ("ann", {"ann@a.org"}, 1),
        ("bob,di@login1,di", {"bob@a.org", "di"}, 2),
        ("cy@b.org", {"cy@b.org"}, 1),
        ("cy", {"cy@b.org"}, 4),
    ):
        client = Watched(simulated.kubeconfig("ann@a.org"))
        assert sorted(job.user for job in list_jobs(Jobs(client), users)) == sorted(found)
        assert len(client.names) == read


def test_a_cache_that_is_late_hides_no_job_and_no_change(simulated):
    ann = Login(simulated, "ann", simulated.sandbox.shared)

    def after(*command):
        late = simulated.admin.page(jobs_path(), limit=1)["metadata"]["resourceVersion"]
        return ann.out(*command, input="true\n").strip(), Jobs(Watched(ann.kubeconfig, late))

    job, jobs = after("qsub", "-h")
    assert Lookup(jobs).find(job).number == number(job)
    assert [found.number for found in list_jobs(jobs, "ann")] == [number(job)]
    _, jobs = after("qdel", job)
    assert Lookup(jobs, [job, "999999"]).find(job).cancel


def test_what_was_seen_of_an_earlier_cluster_at_the_same_address_is_forgotten(simulated):
    hold(simulated, "ann", 1)
    seen = LastSeen(simulated.admin.config.server)
    seen.note(10**15)
    wait_for(lambda: Jobs(simulated.user("ann")).cache_version, "the cache to be used")
    assert 10**15 not in seen.versions()
