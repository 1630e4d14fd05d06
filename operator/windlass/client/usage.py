"""The stored usage, as a command reads it."""

from windlass.api.usage import UsageRecord
from windlass.kube.client import Client
from windlass.policy.usage import Usage


def read_usage(client: Client, since: float = 0) -> Usage:
    """At least the periods that end after `since`."""
    return Usage(UsageRecord.from_stored(body).spec for body in client.list(UsageRecord.path()))
