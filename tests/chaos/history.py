"""Every version of every Job and pod during a test, from watches of the API server itself."""

import re
import threading
import time
from typing import NamedTuple

from tests.support.waiting import wait_for
from windlass.api.job import Job
from windlass.kube.client import Client
from windlass.kube.errors import ApiError

_PATHS = {"Job": Job.path(), "Pod": "/api/v1/pods"}


class Change(NamedTuple):
    version: int  # etcd's revision, which orders the changes of both kinds.
    seen_at: float
    kind: str
    body: dict
    deleted: bool


def _version(body):
    return int(body["metadata"]["resourceVersion"])


class History:
    def __init__(self, kubeconfig):
        self._changes = []
        self._current = {kind: {} for kind in _PATHS}
        self._client = Client.connect(str(kubeconfig))
        self._open = True
        for kind in _PATHS:
            threading.Thread(target=self._follow, args=(kind, self._list(kind)), daemon=True).start()

    def close(self):
        self._open = False

    def current(self, kind):
        return list(self._current[kind].copy().values())

    def changes(self):
        """In order, up to a moment after this call began."""
        for kind, path in _PATHS.items():

            def has_caught_up(kind=kind, path=path):
                stored = {body["metadata"]["uid"]: _version(body) for body in self._client.list(path)}
                return stored == {body["metadata"]["uid"]: _version(body) for body in self.current(kind)}

            wait_for(has_caught_up, f"the watch of {path} to catch up")
        return sorted(self._changes, key=lambda change: change.version)

    def _note(self, kind, body, version, deleted):
        self._changes.append(Change(version, time.time(), kind, body, deleted))
        if deleted:
            self._current[kind].pop(body["metadata"]["uid"], None)
        else:
            self._current[kind][body["metadata"]["uid"]] = body

    def _list(self, kind, **params):
        page = self._client.get(_PATHS[kind], **params)
        known = self._current[kind].copy()
        for body in page["items"]:
            before = known.pop(body["metadata"]["uid"], None)
            if not before or _version(before) != _version(body):
                self._note(kind, body, _version(body), False)
        for body in known.values():
            self._note(kind, body, _version(page), True)
        return _version(page)

    def _follow(self, kind, version):
        oldest = None
        while self._open:
            try:
                if oldest:
                    version, oldest = self._list(kind, resourceVersion=oldest, resourceVersionMatch="Exact"), None
                for event in self._client.watch(_PATHS[kind], resourceVersion=version, timeoutSeconds=10):
                    version = _version(event["object"])
                    self._note(kind, event["object"], version, event["type"] == "DELETED")
            except (ApiError, ValueError) as error:
                # A restarted API server can be watched only from the version that it started at, which it names.
                if found := re.search(r"too old resource version: \d+ \((\d+)\)", str(error)):
                    oldest = found[1]
                time.sleep(0.1)
