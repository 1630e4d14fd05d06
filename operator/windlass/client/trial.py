"""When a job would start in each queue, without submitting it.

The queues' rules and the cycle answer from a View, and admission has its say in a dry run. A View may be shared and
locked, so it is given back before each request, and between cycles once it has been held for a moment.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from windlass.api.base import Json
from windlass.api.job import Job
from windlass.api.units import LONGEST_DURATION
from windlass.client import backfill
from windlass.client.explain import DEEPEST_FORECAST, STARTING, Outlook, outlook, with_forecast
from windlass.client.hidden import hidden_from
from windlass.client.view import View, time_limit
from windlass.policy import routing
from windlass.policy.refusal import Refusal, counted
from windlass.policy.site import Site
from windlass.scheduler import reasons
from windlass.scheduler.gaps import TRIAL, GapSearch, on_trial, shorter_walltime
from windlass.scheduler.jobs import Demand
from windlass.scheduler.submission import Accepted, Ask, QueueRules
from windlass.state.volumes import UNAVAILABLE
from windlass.workloads.job.packs.terms import next_packing

# After this many seconds, no further queue is tried and no search for a walltime goes on.
PATIENCE = 5
_LONGEST_HOLD = 0.2
_PAUSE = 0.005  # A lock is not fair: without this, the thread that gave it up would get it again.
UNSEEN = "Unseen"
_NO_IMAGE = "the job would have to name an image, since this queue has no default one"

# Admission's dry run of a spec. It returns the warnings, or raises a Refusal.
Admission = Callable[[Json], Sequence[str]]


class Shorter(NamedTuple):
    walltime: int
    queue: str  # The one that would run the job then.


class Verdict(NamedTuple):
    """With neither a refusal nor an outlook, there was no time to try the queue."""

    queue: str
    refusal: Refusal | None = None
    outlook: Outlook | None = None
    rules: tuple[str, ...] = ()  # Those that admit it.
    route: tuple[str, ...] = ()  # From the queue that it would enter to the one that it would stay in.
    demand: Demand | None = None  # With that queue's defaults. None while it would wait to be routed.
    warnings: tuple[str, ...] = ()
    shorter: Shorter | None = None
    is_cut_short: bool = False  # Whether the search for a shorter walltime ran out of time.

    @property
    def starts_now(self) -> bool:
        return self.outlook is not None and self.outlook.reason == STARTING.reason


class _Turns(ExitStack):
    """A view from here is good until the next one is asked for, or until `close`."""

    def __init__(self, open_view: Callable[[], AbstractContextManager[View]]) -> None:
        super().__init__()
        self._open_view = open_view
        self._view: View | None = None
        self._until = 0.0

    def view(self) -> View:
        # One that is not complete is made anew each time, at a cost, and has only its owner to share it with.
        if self._view and self._view.complete and time.monotonic() > self._until:
            self.close()
            time.sleep(_PAUSE)
        if not self._view:
            self._view = self.enter_context(self._open_view())
            self.callback(setattr, self, "_view", None)
            self._until = time.monotonic() + _LONGEST_HOLD
        return self._view


class _Admitted(NamedTuple):
    entered: Accepted
    final: Accepted | None
    lacks_image: bool = False


def queues_for(site: Site, job: Job) -> tuple[str | None, list[str]]:
    """The queue that the job names or would get, and the rest: first those whose spec.submit admits its submitter."""
    who, namespace, own = job.spec.submitter, job.metadata.namespace or "", job.spec.queue
    assert who
    with suppress(Refusal):  # If it names one, that queue's verdict has the cause.
        own = site.queue(own).name if own else routing.entry_queue(site, who, None, namespace)[0].name

    def is_closed(name: str) -> bool:
        try:
            routing.check_access(site, site.queue(name), who, namespace)
        except Refusal:
            return True
        return False

    unreadable = {title.removeprefix("Queue/") for title in site.unreadable if title.startswith("Queue/")}
    return own, sorted({*site.queues, *unreadable} - {own or ""}, key=lambda name: (is_closed(name), name))


def _rules(site: Site, asked: str | None, job: Accepted) -> Iterator[str]:
    who, namespace = job.ask.who, job.ask.namespace
    entered, mapping = routing.entry_queue(site, who, asked, namespace)
    if mapping:
        yield f"{mapping} sends the job to {entered.title}"
    for hop, name in enumerate(job.route):
        if hop:
            yield f"Queue/{job.route[hop - 1]} routes it to Queue/{name}"
        yield from routing.check_access(site, site.queues[name], who, namespace)


def _with_hidden_jobs(view: View, demand: Demand, found: Outlook, why: str) -> Outlook:
    """Jobs that the cycle has not seen can only make this one wait longer, so no time can be given."""
    if found.reason not in (STARTING.reason, *reasons.FOR_NODES):
        return Outlook(found.reason, found.message)
    idle, needed = backfill.idle_cpus(view.site, [demand.credentials.queue]), demand.request.cpus
    room = f"it needs {counted(needed, 'CPU')}, and its pools have {idle} idle"
    if found.reason == STARTING.reason and idle >= needed:
        return Outlook(UNSEEN, f"{room}, but {why}")
    return Outlook("Resources", f"{room}; there is no estimate, since {why}")


class Trial:
    """`job` has its namespace and its submitter. Holds, dependencies and spec.startAfter are left to the caller.

    With `any_image`, a queue that has no default image takes a job that names none, with a warning.
    """

    def __init__(
        self,
        job: Job,
        open_view: Callable[[], AbstractContextManager[View]],
        admission: Admission,
        *,
        any_image: bool = False,
        patience: float = PATIENCE,
    ) -> None:
        self._job, self._admission, self._any_image = job, admission, any_image
        self._turns = _Turns(open_view)
        self._has_time = time_limit(patience)

    def verdicts(self, queues: Sequence[str]) -> list[Verdict]:
        """The first queue is always tried, and the rest while there is time."""
        with self._turns:
            return [
                self._verdict(queue) if number == 0 or self._has_time() else Verdict(queue)
                for number, queue in enumerate(queues)
            ]

    def _verdict(self, queue: str) -> Verdict:
        view, spec = self._turns.view(), self._job.spec
        try:
            admitted = self._admit(view, queue, spec.walltime)
        except Refusal as refusal:
            return self._with_shorter(Verdict(queue, refusal), spec.walltime or LONGEST_DURATION)
        last = admitted.final or admitted.entered
        rules = tuple(dict.fromkeys(_rules(view.site, self._as_named(view.site, queue), last)))
        found = self._outlook(view, queue, admitted)
        try:
            warnings = self._dry_run(queue, spec.walltime, admitted)
        except Refusal as refusal:
            return Verdict(queue, refusal)
        verdict = Verdict(queue, None, found, rules, last.route, last.demand, warnings)
        return verdict if verdict.starts_now else self._with_shorter(verdict, last.ask.walltime or LONGEST_DURATION)

    def _as_named(self, site: Site, queue: str) -> str | None:
        """None for the queue that a job gets by naming none."""
        spec, namespace = self._job.spec, self._job.metadata.namespace or ""
        with suppress(Refusal):
            if spec.submitter and not spec.queue:
                return None if routing.entry_queue(site, spec.submitter, None, namespace)[0].name == queue else queue
        return queue

    def _admit(self, view: View, queue: str, walltime: int | None) -> _Admitted:
        tracker, state = view.tracker, view.tracker.state
        rules = QueueRules(state.node_sets, state.limits)
        ask = Ask.of(self._job, tracker.cache.namespaces.memory_bounds(self._job.metadata.namespace))
        ask = ask._replace(walltime=walltime)
        try:
            admitted = _Admitted(*rules.submit(queue, ask, tracker.unfinished))
        except Refusal:
            if ask.has_image or not self._any_image:
                raise
            admitted = _Admitted(*rules.submit(queue, ask._replace(has_image=True), tracker.unfinished), True)
        if admitted.final:
            rules.check_balances(admitted.final, state.balance_of, view.now)
        return admitted

    def _demand(self, view: View, admitted: _Admitted) -> Demand:
        """An array's is that of its first member or pack. Raises why the job would be kept out of the cycle."""
        tracker, state = view.tracker, view.tracker.state
        rules = QueueRules(state.node_sets, state.limits)
        final = admitted.final or rules.route(admitted.entered, tracker.unfinished, submitting=True)
        try:
            demand = backfill.ready_demand(view, final, self._job.spec.template)
        except Refusal as refusal:
            # The message may name the pod that has the claim.
            if refusal.reason == UNAVAILABLE and not view.shows(final.ask.namespace):
                raise Refusal(UNAVAILABLE, "a claim that it needs cannot be had at present") from None
            raise
        packing = next_packing(self._job, final, state, (), view.now)
        return replace(demand, walltime=packing.walltime) if packing and packing.walltime else demand

    def _outlook(self, view: View, queue: str, admitted: _Admitted) -> Outlook:
        try:
            demand = self._demand(view, admitted)
        except Refusal as refusal:
            return Outlook(refusal.reason, refusal.message)
        with on_trial(view.tracker.state, demand, view.now) as bucket:
            found = outlook(view, TRIAL, bucket, view.timer(PATIENCE), DEEPEST_FORECAST)
        if hidden := hidden_from(view):
            return _with_hidden_jobs(view, demand, found, hidden.describe())
        if not found.can_forecast:
            return found
        view = self._turns.view()
        try:
            demand = self._demand(view, self._admit(view, queue, self._job.spec.walltime))
        except Refusal:
            return found  # The site has changed meanwhile.
        with on_trial(view.tracker.state, demand, view.now) as bucket:
            return with_forecast(view, TRIAL, bucket, found, view.timer(PATIENCE))

    def _dry_run(self, queue: str, walltime: int | None, admitted: _Admitted) -> tuple[str, ...]:
        self._turns.close()
        spec = self._job.spec.to_json() | {"queue": queue, "walltime": walltime, "submitter": None}
        spec |= {"image": backfill.ANY_JOB["image"]} if admitted.lacks_image else {}
        given = {name: value for name, value in spec.items() if value is not None}
        return (*[_NO_IMAGE] * admitted.lacks_image, *self._admission(given))

    def _with_shorter(self, verdict: Verdict, below: int) -> Verdict:
        view, who, queue = self._turns.view(), self._job.spec.submitter, verdict.queue
        assert who
        try:
            entered = routing.entry_queue(view.site, who, queue, self._job.metadata.namespace or "")[0].name
        except Refusal:
            return verdict
        if hidden_from(view):
            return verdict
        bounds = backfill.bounds_along(view.site, backfill.reachable(view.site, entered))
        started: dict[int, tuple[_Admitted, Demand]] = {}
        skipped = []

        @cache
        def starts(walltime: int) -> bool:
            if not self._has_time():
                skipped.append(walltime)
                return False
            view = self._turns.view()
            try:
                demand = self._demand(view, admitted := self._admit(view, queue, walltime))
            except Refusal:
                return False
            if GapSearch(view.tracker.state, view.now, view.timer(PATIENCE)).starts(demand):
                started[walltime] = admitted, demand
            return walltime in started

        def closings(walltime: int) -> list[int]:
            view, demand = self._turns.view(), started[walltime][1]
            state, beside = view.tracker.state, (demand.walltime or 0) - walltime  # A pack's pod runs for longer.
            if not (self._has_time() and demand.credentials.queue in view.site.queues):
                return []
            search = GapSearch(state, view.now, view.timer(PATIENCE))
            return [closing - beside for closing in search.closings(state.make_bucket(demand))]

        walltime = shorter_walltime(starts, bounds, closings, below)
        verdict = verdict._replace(is_cut_short=bool(skipped))
        if not walltime:
            return verdict
        admitted, demand = started[walltime]
        try:
            self._dry_run(queue, walltime, admitted)
        except Refusal:
            return verdict
        return verdict._replace(shorter=Shorter(walltime, demand.credentials.queue))
