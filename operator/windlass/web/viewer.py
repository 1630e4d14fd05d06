"""Who is looking, and what Kubernetes lets them see."""

import threading
from collections.abc import Callable, Hashable, Iterable, Set
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from typing import Any, TypeVar

from cachetools import TTLCache
from pydantic import ValidationError

from windlass.api import API_VERSION, GROUP
from windlass.api.access import Submitter
from windlass.client.jobs import NO_NAME, Jobs
from windlass.client.view import View
from windlass.kube.client import Client, Json
from windlass.kube.errors import ApiError, if_allowed
from windlass.policy.identity import from_credential
from windlass.policy.refusal import Refusal
from windlass.state.cache import CONFIGURATION, JOBS, NODES, PODS
from windlass.web.mirror import Mirror

T = TypeVar("T")

# For this long after a change of their roles or the end of their token, a viewer may still see what they could before.
REMEMBER_SECONDS = 10
MOST_NAMESPACES = 200
_REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
_reviewers = ThreadPoolExecutor(8, thread_name_prefix="review")


class Viewer:
    """`client` has the viewer's own credential. Every change, log, Event and question to history goes through it.

    With `owns_mirror`, the mirror has that credential too, and so holds nothing that they may not see.
    """

    def __init__(self, client: Client, mirror: Mirror, *, owns_mirror: bool) -> None:
        self.client = client
        self._mirror, self._owns_mirror = mirror, owns_mirror
        self._remembered: TTLCache[Hashable, Any] = TTLCache(4 * MOST_NAMESPACES, REMEMBER_SECONDS)
        self._lock = threading.Lock()

    def remember(self, key: Hashable, work_out: Callable[[], T]) -> T:
        """For what a page that renews itself should not ask the API server every time."""
        with self._lock:
            kept: tuple[T] | None = self._remembered.get(key)
        if kept is None:
            kept = (work_out(),)
            with self._lock:
                self._remembered[key] = kept
        return kept[0]

    def _identity(self) -> tuple[str, Json]:
        """Raises if the cluster does not take their credential."""

        def ask() -> tuple[str, Json]:
            user = self.client.user_info()
            return Jobs(self.client).person_behind(user), user

        return self.remember("identity", ask)

    @property
    def name(self) -> str:
        return self._identity()[0]

    @property
    def submitter(self) -> Submitter:
        """With their groups and submit host, as access lists see them."""
        name, user = self._identity()
        try:
            return from_credential(user["username"], user.get("groups") or (), user.get("extra") or {})
        except (Refusal, ValidationError):  # They can submit nothing, but may still look.
            return Submitter.model_construct(user=name)

    @property
    def home(self) -> str:
        """The kubeconfig's namespace. A token names none, so there it is the first in which they have a job."""
        if self._owns_mirror:
            return self.client.namespace
        return min(self._with_own_jobs(), default=self.client.namespace)

    def may_list(self, plural: str, namespace: str = "") -> bool:
        """With no namespace, in all of them."""
        return self.remember((plural, namespace), lambda: self._ask_if_may_list(plural, namespace))

    def _ask_if_may_list(self, plural: str, namespace: str) -> bool:
        group = "" if plural in (NODES, PODS) else GROUP
        if self.client.config.agent:
            # A review would be about the login node's own user. A list that matches nothing tells as much.
            scope = f"{f'/apis/{API_VERSION}' if group else '/api/v1'}{f'/namespaces/{namespace}' * bool(namespace)}"
            return bool(
                if_allowed(lambda: self.client.page(f"{scope}/{plural}", fieldSelector=NO_NAME, resourceVersion=0))
            )
        attributes = {"verb": "list", "group": group, "resource": plural, "namespace": namespace}
        return bool(self.client.create(_REVIEWS, {"spec": {"resourceAttributes": attributes}})["status"]["allowed"])

    def require(self, *plurals: str) -> None:
        """For a page that shows these cluster-wide kinds from the mirror."""
        if refused := [plural for plural in plurals if not self.may_list(plural)]:
            raise ApiError(
                403, f"you may not list {', '.join(refused)}: that takes the ClusterRole windlass-policy-reader"
            )

    @property
    def reads_policy(self) -> bool:
        return all(map(self.may_list, (*CONFIGURATION, NODES)))

    @property
    def sees_all_jobs(self) -> bool:
        return self._mirror.has_all_jobs if self._owns_mirror else self.may_list(JOBS)

    def _with_own_jobs(self) -> set[str]:
        name = self.name
        return {group.namespace for group in self._mirror.jobs.groups() if group.user == name}

    @property
    def has_too_many_namespaces(self) -> bool:
        """Whether `namespaces` leaves out those in which they have no job of their own."""
        if self._owns_mirror or self.sees_all_jobs:
            return False
        return len(self._mirror.jobs.namespaces()) > MOST_NAMESPACES

    def namespaces(self, also: str = "", *, only_own: bool = False) -> Set[str] | None:
        """Those with jobs that they may list, or None for all that the mirror has."""
        if self._owns_mirror or self.sees_all_jobs:
            return None
        is_narrow = only_own or self.has_too_many_namespaces
        found = self._with_own_jobs() if is_narrow else self._mirror.jobs.namespaces()
        return self.allowed_among(JOBS, [*filter(None, [also]), *sorted(found)])

    def allowed_among(self, plural: str, namespaces: Iterable[str]) -> set[str]:
        """Those in which they may list these. Past MOST_NAMESPACES, the rest count as refused."""
        names = list(dict.fromkeys(filter(None, namespaces)))
        if not names or self.may_list(plural):
            return set(names)
        names = names[: MOST_NAMESPACES + 1]  # One more for a namespace that is asked for by name.
        answers = _reviewers.map(lambda name: self.may_list(plural, name), names)
        return {name for name, is_allowed in zip(names, answers, strict=True) if is_allowed}

    def view(self) -> AbstractContextManager[View]:
        """The scheduler's state. A page names a job or a pod in it only if the view `shows` its namespace."""
        self.require(*CONFIGURATION, NODES)
        shown = self.namespaces()
        if shown is None and not (self._owns_mirror or self.may_list(PODS)):
            shown = self._mirror.jobs.namespaces()
        return self._mirror.view(shown)
