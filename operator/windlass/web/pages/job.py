"""One job: why it waits, where it runs, what it printed, what it used; and hold, release and cancel."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple, TypeVar

from pydantic import ValidationError

from windlass.api.history import Attempt
from windlass.api.job_status import EarlierAttempt, JobStatus
from windlass.api.units import parse_time
from windlass.client.efficiency import efficiency_of
from windlass.client.explain import Explanation, explain
from windlass.client.history import History, HistoryOff
from windlass.client.job_view import JobView
from windlass.client.jobs import Jobs
from windlass.client.lookup import JobTree
from windlass.kube.client import Client
from windlass.kube.errors import ApiError, Failure, tolerating
from windlass.pbs.attributes import as_option, resource_list, walltime
from windlass.state.cache import JOBS
from windlass.web.job_list import STATES, JobList, Progress, Row, short_id, state_of
from windlass.web.job_log import read_log
from windlass.web.plan.snapshot import CYCLE_SECONDS
from windlass.web.subject import Subject, find
from windlass.web.visit import Page, Redirect, Visit

T = TypeVar("T")

_MEMBERS_ON_A_PAGE = 25
_MOST_EVENTS, _MOST_LINKS = 30, 50
_ACTIONS = ("hold", "release", "cancel")


class Event(NamedTuple):
    time: float
    reason: str
    message: str
    is_warning: bool


class Link(NamedTuple):
    """A dependency. `row` is None once that job has gone."""

    name: str
    row: Row | None
    condition: str = ""
    is_met: bool = False


def _or_why_not(read: Callable[[], Sequence[T]]) -> tuple[Sequence[T], str]:
    """One part of the page may be out of the viewer's reach, or its service down, while the rest is not."""
    try:
        return read(), ""
    except HistoryOff:
        return (), ""
    except ApiError as error:
        return (), error.message


def _events(client: Client, job: JobView) -> list[Event]:
    """The newest first."""
    found = client.list(f"/api/v1/namespaces/{job.namespace}/events", fieldSelector=f"involvedObject.uid={job.uid}")
    events = [
        Event(
            parse_time(each.get("lastTimestamp") or each["metadata"]["creationTimestamp"]),
            each.get("reason", ""),
            each.get("message", ""),
            each.get("type") == "Warning",
        )
        for each in found
    ]
    return sorted(events, key=lambda event: event.time)[::-1][:_MOST_EVENTS]


def _attempts(status: JobStatus, stored: Sequence[Attempt]) -> list[Attempt | EarlierAttempt]:
    """Those that have ended. A status has the latest, until history is known to."""
    found: dict[int, Attempt | EarlierAttempt] = {each.attempt: each for each in stored if each.attempt}
    for each in status.history.attempts if status.history else ():
        found.setdefault(each.attempt, each)
    return [found[number] for number in sorted(found)]


def _explanation(visit: Visit, job: JobView) -> Explanation | None:
    if job.finished or (job.active and not job.is_array) or not (job.stored and visit.viewer.reads_policy):
        return None
    with visit.viewer.view() as view:
        # The mirror may be a moment behind what the viewer has just read or changed.
        known = view.jobs.get(job.uid) if job.uid in view.tracker.assessments else None
        is_current = known and known.metadata.generation == job.metadata["generation"]
        return explain(view, known, view.timer(CYCLE_SECONDS)) if known and is_current else None


def _dependencies(visit: Visit, job: JobView) -> dict[str, object]:
    jobs = visit.mirror.jobs if visit.viewer.may_list(JOBS, job.namespace) else JobList()
    met, uids = job.status.get("dependenciesMet", ()), job.spec.get("dependencyUids", {})
    rows = {name: jobs.row(job.namespace, uid) for name, uid in uids.items()}
    waits_for = [
        Link(each["job"], rows.get(each["job"]), each.get("condition", "AfterOk"), position in met)
        for position, each in enumerate(job.depends_on)
    ]
    awaited_by = [Link(row.object_name, row) for row in jobs.dependents(job.namespace, job.uid) if job.stored]
    return {"waits_for": waits_for, "awaited_by": awaited_by, "most_links": _MOST_LINKS}


def _members(visit: Visit, tree: JobTree) -> dict[str, object]:
    state, page = visit.choice("members", STATES), visit.number("page", 1, least=1)
    chosen = (member for member in tree.expanded() if state in ("", state_of(member.phase)))
    skipped = sum(1 for _ in islice(chosen, (page - 1) * _MEMBERS_ON_A_PAGE))
    members = list(islice(chosen, _MEMBERS_ON_A_PAGE))
    return {
        "members": members,
        "members_state": state,
        "members_total": skipped + len(members) + sum(1 for _ in chosen) if state else len(tree.head.indices),
        "page": page,
        "page_size": _MEMBERS_ON_A_PAGE,
    }


def _request(job: JobView) -> dict[str, object]:
    efficiency = efficiency_of(job)
    return {
        "request": {name.partition(".")[2]: value for name, value in resource_list(job).items()},
        "walltime": walltime(job),
        "efficiency": efficiency,
        "better": efficiency and efficiency.better_request and as_option(job, efficiency.better_request),
    }


def _log(visit: Visit, job: JobView, attempts: Sequence[Attempt]) -> dict[str, object]:
    latest = job.attempt or (job.pack.attempt if job.pack else 0) or max((each.attempt for each in attempts), default=0)
    if job.is_array or not latest:
        return {"log": None}
    number, rank = visit.number("attempt", latest, least=1), visit.number("rank", 0)
    log = read_log(visit.viewer.client, job, attempts, number, rank)
    return {"log": log, "log_attempt": number, "log_rank": rank, "latest_attempt": latest}


def _status(job: JobView) -> JobStatus:
    try:
        return JobStatus.model_validate(job.status, extra="ignore")
    except ValidationError:
        return JobStatus()  # The page still has its state and reason, which are read without validation.


def _page(visit: Visit, subject: Subject, refusal: ApiError | None = None) -> Page:
    viewer, job, status = visit.viewer, subject.job, _status(subject.job)
    moment = (job.uid, job.index, job.metadata.get("generation"), job.phase, job.reason, job.attempt)
    has_past = job.finished or job.attempt > (1 if job.active else 0)
    stored, why_no_attempts = viewer.remember(
        ("attempts", moment),
        lambda: _or_why_not(lambda: History(viewer.client).attempts_of_live(job) if has_past else []),
    )
    events, why_no_events = viewer.remember(
        ("events", moment), lambda: _or_why_not(lambda: _events(viewer.client, job.pack or job))
    )
    found = None
    with tolerating(Failure.UNAVAILABLE):  # While the mirror is busy, the status has a reason, and Cancel must work.
        found = viewer.remember(("explanation", moment), lambda: _explanation(visit, job))
    values: dict[str, object] = {
        "job": job,
        "id": short_id(job),
        "status": status,
        "subject": subject,
        "progress": Progress.of(job),
        "refusal": refusal and refusal.message,
        "found": found,
        "is_complete": visit.mirror.is_complete,
        "events": events,
        "why_no_events": why_no_events,
        "attempts": _attempts(status, stored),
        "why_no_attempts": why_no_attempts,
    }
    # The page of a job whose spec cannot be read is where its owner learns that, and cancels it.
    values |= {"request": {}, "walltime": None, "efficiency": None, "members": None}
    with suppress(ValueError):
        values |= _request(job)
    with suppress(ValueError):
        values |= _members(visit, subject.tree) if subject.tree and job.is_array else {}
    parts = values | _dependencies(visit, job) | _log(visit, job, stored)
    return Page("job.html", parts, refusal.status if refusal else 200)


def _subject(visit: Visit) -> Subject:
    return find(visit.viewer.client, visit.parts["namespace"], visit.parts["job"])


def show(visit: Visit) -> Page:
    return _page(visit, _subject(visit))


def _act(jobs: Jobs, subject: Subject, action: str) -> None:
    job = subject.job
    if job.finished:
        raise ApiError(409, "it has ended")
    if action == "cancel" and subject.tree and job.index is not None and not job.is_pack:
        jobs.cancel_members(subject.tree.head, {job.index})
    elif not job.stored:
        raise ApiError(400, f"this member has no Job of its own: {action} its array")
    elif action == "cancel":
        jobs.cancel(job)
    else:
        jobs.change(job, {"hold": action == "hold"})


def change(visit: Visit) -> Page | Redirect:
    """Admission decides who may, as it does for qhold and qdel."""
    subject, action = _subject(visit), visit.choice("action", _ACTIONS)
    try:
        if not action:
            raise ApiError(400, "the form names no action")
        if visit.text("uid") not in (subject.job.uid, subject.job.array_uid or subject.job.uid):
            raise ApiError(409, "the job that you saw has gone, and this one has taken its name")
        _act(Jobs(visit.viewer.client), subject, action)
    except ApiError as error:
        if error.is_transient and not error.is_access_denied:
            raise
        return _page(visit, subject, error)
    return Redirect(visit.links.here())
