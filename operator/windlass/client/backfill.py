"""What a user could start right now, and for how long."""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from windlass.api import API_VERSION
from windlass.api.access import Submitter
from windlass.api.base import Json
from windlass.api.job import Resources
from windlass.api.template import Template
from windlass.client.hidden import Hidden, hidden_from
from windlass.client.jobs import jobs_path
from windlass.client.view import View, time_limit
from windlass.kube.client import Client
from windlass.kube.errors import ApiError
from windlass.policy import identity, routing
from windlass.policy.bounds import Bounds, bounds_of
from windlass.policy.refusal import Refusal
from windlass.policy.site import Site
from windlass.scheduler.gaps import Gap, GapSearch, Trials
from windlass.scheduler.jobs import Demand
from windlass.scheduler.submission import Accepted, Ask, QueueRules
from windlass.state import usable_nodes

# Once a search has taken this many seconds, it looks for no further gap.
_PATIENCE = 15
ANY_JOB: Json = {"script": "true", "image": "localhost/never-run"}

# Gives the cause if admission would refuse a job with this spec.
Objection = Callable[[Json], str | None]


class Question(NamedTuple):
    """If `resources` has nodes or ppn, the answer is in such nodes, and otherwise in CPUs anywhere. The number that it
    has is the least that is of interest, and so is `walltime`."""

    who: Submitter
    namespace: str
    queue: str | None = None
    resources: Resources = Resources()
    walltime: int | None = None
    group: str | None = None
    account: str | None = None
    qos: str | None = None
    reservation: str | None = None

    @property
    def counts_nodes(self) -> bool:
        return bool(self.resources.nodes or self.resources.ppn)

    def sized(self, count: int) -> Resources:
        return self.resources.replace(
            **{"nodes" if self.counts_nodes else "ncpus" if self.resources.ncpus else "cpus": count}
        )

    def spec(self, count: int, walltime: int | None) -> Json:
        fields = {name: getattr(self, name) for name in ("queue", "group", "account", "qos", "reservation")}
        fields |= {"resources": self.sized(count).to_json(), "walltime": walltime}
        return {name: value for name, value in fields.items() if value}


class Answer(NamedTuple):
    gaps: list[Gap]
    why_none: str = ""
    hidden: Hidden = Hidden()  # If anything is, the gaps are only upper bounds.
    is_cut_short: bool = False  # Whether there may be smaller and longer gaps too.


def dry_run(client: Client, spec: Json, namespace: str | None = None) -> Json:
    """The job as admission would store it."""
    job = {"apiVersion": API_VERSION, "kind": "Job", "metadata": {"generateName": "trial-"}, "spec": spec}
    return client.create(jobs_path(namespace or client.namespace), job, dryRun="All")


def read_caller(client: Client, queue: str | None, namespace: str | None = None) -> Submitter:
    """As admission sees them, which inside a job is that job's owner. If it refuses them, by their credential."""
    try:
        stamped = dry_run(client, ANY_JOB | {"queue": queue}, namespace)["spec"]["submitter"]
        return Submitter.model_validate(stamped, extra="ignore")
    except ApiError:
        user = client.user_info()
        return identity.from_credential(user["username"], user.get("groups") or (), user.get("extra") or {})


def objection_of_admission(client: Client) -> Objection:
    """It knows of RBAC, quotas and Pod Security, of which the scheduler's rules say nothing."""

    def objection(spec: Json) -> str | None:
        try:
            dry_run(client, ANY_JOB | spec)
        except ApiError as error:
            if error.is_transient and not error.is_access_denied:
                raise
            return error.message
        return None

    return objection


def reachable(site: Site, entered: str) -> list[str]:
    """The queue, and all that it may route a job to."""
    names = [entered]
    for name in names:
        found = (site.find(each) for each in site.queues[name].spec.route_to or ())
        names += [queue.name for queue in found if queue and queue.name not in names]
    return names


def bounds_along(site: Site, queues: list[str]) -> list[Bounds]:
    bounds = []
    for name in queues:
        with suppress(Refusal):  # A broken destination takes no job.
            bounds.append(bounds_of(site, name))
    return bounds


def ready_demand(view: View, final: Accepted, template: Template | None = None) -> Demand:
    """As the cycle would get it. Raises why the job would be kept out of the cycle."""
    site, cache = view.site, view.tracker.cache
    for name in final.route:
        routing.check_started(site, name)
    assert final.demand
    claims = usable_nodes.claims_of(site, final.route[-1], final.ask.namespace, final.defaults.template, template)
    if claims and cache.sees_volumes:
        return usable_nodes.near_volumes(final.demand, claims, cache.volumes)
    return final.demand


class _Submissions:
    """The way of a job from its submission to the cycle, without the job."""

    def __init__(self, view: View, question: Question) -> None:
        self._view = view
        self._question = question
        self._rules = QueueRules(view.tracker.state.node_sets, view.tracker.state.limits)
        self.objection: Objection = lambda spec: None

    def accept(self, count: int, walltime: int | None) -> Demand:
        view, question, cache = self._view, self._question, self._view.tracker.cache
        ask = Ask(
            question.who,
            question.sized(count),
            walltime,
            question.group,
            question.account,
            question.qos,
            question.reservation,
            memory_bounds=cache.namespaces.memory_bounds(question.namespace),
            namespace=question.namespace,
        )
        entered, final = self._rules.submit(question.queue, ask, view.tracker.unfinished)
        # This raises why it has to wait in a routing queue, if it has to.
        final = final or self._rules.route(entered, view.tracker.unfinished, submitting=True)
        demand = ready_demand(view, final)
        if cause := self.objection(question.spec(count, walltime)):
            raise Refusal("Denied", cause)
        return demand


def idle_cpus(site: Site, queues: list[str]) -> int:
    """By the pools' statuses, which count everyone's jobs."""
    pools = {pool for name in queues if not site.queues[name].spec.route_to for pool in site.pools_of(name)}
    return sum(max(0, site.pools[name].status.cpus - site.pools[name].status.used_cpus) for name in pools)


def find_gaps(view: View, question: Question, objection: Objection | None = None) -> Answer:
    """`objection` is asked about each gap that is found. Only if it has one is it asked about every trial."""
    site, hidden, resources = view.site, hidden_from(view), question.resources
    try:
        entered = routing.entry_queue(site, question.who, question.queue, question.namespace)[0].name
        bounds_of(site, entered)
    except Refusal as refusal:
        if refusal.reason == "UnknownQueue":
            raise
        return Answer([], refusal.message)
    queues = reachable(site, entered)
    each = (resources.ppn or 1) if question.counts_nodes else None
    submissions = _Submissions(view, question)
    trials = Trials(
        submissions.accept,
        bounds_along(site, queues),
        cpus_each=each,
        least=resources.nodes or resources.cpus or resources.ncpus or 1,
        most=idle_cpus(site, queues) // (each or 1) if hidden else math.inf,
        shortest=question.walltime,
    )
    search = GapSearch(view.tracker.state, view.now, view.timer())
    gaps, is_cut_short = _collect(search, trials)
    if objection and any(objection(question.spec(gap.size, gap.walltime)) for gap in gaps):
        submissions.objection = objection
        gaps, is_cut_short = _collect(search, trials)
    return Answer(gaps, "" if gaps else search.why_none(trials), hidden, is_cut_short)


def _collect(search: GapSearch, trials: Trials) -> tuple[list[Gap], bool]:
    gaps, has_time = [], time_limit(_PATIENCE)
    for gap in search.gaps(trials):
        gaps.append(gap)
        if gap.walltime and not has_time():
            return gaps, True
    return gaps, False
