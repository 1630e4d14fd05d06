"""Jobs as the scheduler sees them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from windlass.policy.credentials import Credentials
from windlass.policy.hosts import Room
from windlass.policy.limits import Use
from windlass.policy.request import Request
from windlass.policy.restrictions import Restriction

# The end time of a job without walltime. It is finite, so that a job that waits for its nodes can still book them.
NEVER = 1e12


@dataclass(frozen=True, slots=True)
class Demand:
    """All that the cycle knows of a job except its age. Waiting jobs with equal demands form one Bucket."""

    credentials: Credentials
    groups: tuple[str, ...]
    request: Request
    walltime: int | None
    nodes: int = 1  # The fewest nodes that could hold it.
    priority: int = 0  # The job's spec.priority, which orders only its owner's jobs.
    rerunnable: bool = True
    reservation: str | None = None  # It runs only inside this one.
    admitted_by: frozenset[str] = frozenset()  # The reservations whose nodes it may use.
    idle_use: Use = ()  # What it takes of an idle cluster, with whole nodes and default memory counted.
    extra_kill_delay: int = 0  # How much longer than the site's killDelay it may take to stop.
    restrictions: tuple[Restriction, ...] = ()
    tried_last: frozenset[str] = frozenset()  # Nodes on which it has failed to start.
    _hash: int = field(init=False, repr=False, compare=False)  # Each cycle looks up every waiting demand.

    def __post_init__(self) -> None:
        object.__setattr__(self, "_hash", hash((self.credentials, self.request, self.walltime, self.priority)))

    def __hash__(self) -> int:
        return self._hash

    @property
    def longest_run(self) -> int | None:
        """How long it may hold its nodes, not counting the time that every job gets for starting and stopping."""
        return self.walltime and self.walltime + self.extra_kill_delay

    @property
    def least_use(self) -> Use:
        return self.idle_use or (1, self.request.cpus, self.request.least_gpus, self.nodes, self.request.least_memory)


class Waiting(NamedTuple):
    """A job's identity and age. It sorts in order of submission."""

    since: float
    number: int
    key: str


class Share(NamedTuple):
    """A job's part of one node."""

    node: str
    cpus: int
    gpus: int
    memory: int
    slots: int  # More than `cpus` for an exclusive job.
    # What the pod's other containers take of the node. Limits and fair share leave it out.
    overhead_slots: int = 0
    overhead_memory: int = 0
    ranks: int | None = None
    threads: int | None = None

    @property
    def room(self) -> Room:
        return (self.slots + self.overhead_slots, self.gpus, self.memory + self.overhead_memory, 1)


NodeShares = tuple[Share, ...]


class Running(NamedTuple):
    job: Waiting
    demand: Demand
    shares: NodeShares
    start: float
    end: float  # When its nodes will be free at the latest.
    stopping: bool = False


def use_of(shares: Iterable[Share]) -> Use:
    cpus = gpus = nodes = memory = 0
    for share in shares:
        cpus, gpus, nodes, memory = cpus + share.slots, gpus + share.gpus, nodes + 1, memory + share.memory
    return (1, cpus, gpus, nodes, memory)
