"""What is free on each node, now and later, as one cycle starts jobs and books nodes for others."""

import heapq
import math
from bisect import bisect_left, bisect_right, insort
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from operator import itemgetter

from windlass.policy.hosts import NO_ROOM, Host, Room
from windlass.policy.request import Request
from windlass.scheduler.fleet import Domain, NodeSet
from windlass.scheduler.jobs import Shares
from windlass.scheduler.placement import Listed, place, usable_cpus
from windlass.scheduler.profile import Profile, negative

_NODE_BITS = 24
_NODE_MASK = (1 << _NODE_BITS) - 1


class _Ranking:
    """A domain's nodes that have a free CPU now, kept sorted by how many, so that a start does not scan them all."""

    def __init__(self, domain: Domain, free_cpus: Sequence[int]) -> None:
        self._domain = domain
        self._keys = sorted([cpus << _NODE_BITS | node for node in domain.nodes if (cpus := free_cpus[node]) > 0])
        self.free_cpus = sum([key >> _NODE_BITS for key in self._keys])

    def __len__(self) -> int:
        return len(self._keys)

    def update(self, node: int, old: int, new: int) -> None:
        if node in self._domain.members:
            if old > 0:
                del self._keys[bisect_left(self._keys, old << _NODE_BITS | node)]
            if new > 0:
                insort(self._keys, new << _NODE_BITS | node)
            self.free_cpus += max(new, 0) - max(old, 0)

    def preferred(self, cpus: int) -> Iterator[int]:
        keys, spread = self._keys, self._domain.spread
        if len(spread) < len(self._domain.nodes):
            for position in range(bisect_left(keys, cpus << _NODE_BITS), len(keys)):
                if (node := keys[position] & _NODE_MASK) not in spread:
                    yield node
        if spread:
            yield from (node for node in self.largest(cpus) if node in spread)

    def largest(self, cpus: int = 1) -> Iterator[int]:
        keys, end = self._keys, len(self._keys)
        while end and keys[end - 1] >> _NODE_BITS >= cpus:
            start = bisect_left(keys, keys[end - 1] & ~_NODE_MASK)
            for position in range(start, end):
                yield keys[position] & _NODE_MASK
            end = start


class Availability:
    def __init__(
        self,
        hosts: Sequence[Host],
        index: Mapping[str, int],
        profiles: Sequence[Profile],
        free_cpus: Sequence[int],
        now: float,
    ) -> None:
        self._hosts = hosts
        self._index = index
        self._now = now
        self._profiles = list(profiles)
        self._free_cpus = list(free_cpus)
        self._rankings: dict[Domain, _Ranking] = {}
        # Room only shrinks during a cycle, so a request that did not fit for some time will not fit for longer.
        self._too_long: dict[tuple[NodeSet, Request], float] = {}

    def fork(self) -> "Availability":
        return Availability(self._hosts, self._index, self._profiles, self._free_cpus, self._now)

    def _profile(self, node: int) -> Profile:
        profile = self._profiles[node]
        if len(profile.times) > 1 and profile.times[1] <= self._now:
            profile = self._profiles[node] = profile.as_of(self._now)
        return profile

    def room(self, nodes: NodeSet, node: int, start: float, end: float) -> Room:
        """What a job could have of a node from start to end."""
        if nodes.closed and self._reopens(nodes, node, start, end) is not None:
            return NO_ROOM
        return self._profile(node).during(start, end)

    @staticmethod
    def _reopens(nodes: NodeSet, node: int, start: float, end: float) -> float | None:
        """The end of the last reservation that closes the node within the span, if one does."""
        windows = nodes.closed.get(node, ())
        position = bisect_left(windows, end, key=itemgetter(0))
        return windows[position - 1][1] if position and windows[position - 1][1] > start else None

    def _ranking(self, domain: Domain) -> _Ranking:
        if domain not in self._rankings:
            self._rankings[domain] = _Ranking(domain, self._free_cpus)
        return self._rankings[domain]

    def place_now(self, nodes: NodeSet, request: Request, duration: float) -> Shares | None:
        """Nodes that are free now, and that nothing has booked or reserved before the job would end."""
        now = self._now
        for domain in nodes.domains:
            ranking = self._ranking(domain)
            if ranking.free_cpus < request.cpus or (request.scatter and len(ranking) < request.pieces):
                continue
            if duration >= self._too_long.get((nodes, request), math.nan):
                return None
            if shares := place(request, self._hosts, ranking, lambda node: self.room(nodes, node, now, now + duration)):
                return shares
            if domain is nodes.domains[-1]:
                self._too_long[nodes, request] = duration
        return None

    def place_at(self, nodes: NodeSet, request: Request, start: float, duration: float) -> Shares | None:
        room = cache(lambda node: self.room(nodes, node, start, start + duration))
        for domain in nodes.domains:
            if shares := self._place_later(request, (node for node in domain.nodes if room(node)[0] > 0), room):
                return shares
        return None

    def _place_later(self, request: Request, usable: Iterable[int], room: Callable[[int], Room]) -> Shares | None:
        # Nodes that are busy now are booked first, which leaves the idle ones open to backfill.
        return place(request, self._hosts, Listed(sorted(usable, key=self._free_cpus.__getitem__), room), room)

    def earliest(self, nodes: NodeSet, request: Request, since: float, duration: float) -> tuple[float, Shares] | None:
        """The first time at which the request fits for its whole duration, and where."""
        best = None
        for domain in nodes.domains:
            best = self._earliest_in(nodes, domain, request, since, duration, best[0] if best else math.inf) or best
        return best

    def _earliest_in(
        self, nodes: NodeSet, domain: Domain, request: Request, start: float, duration: float, before: float
    ) -> tuple[float, Shares] | None:
        """Sweeps forward through the times at which some node may have more to give."""
        usable: dict[int, int] = {}  # A node's figure may have fallen since, but it has not risen.
        total = 0
        due: Iterable[int] = domain.nodes
        changes: list[tuple[float, int]] = []
        while start < before:
            end = start + duration
            for node in due:
                cpus, may_rise = self._outlook(nodes, node, request, start, end)
                total += cpus - usable.pop(node, 0)
                if cpus:
                    usable[node] = cpus
                if may_rise < math.inf:
                    heapq.heappush(changes, (may_rise, node))
            if total >= request.cpus:
                room = cache(lambda node, s=start, e=end: self.room(nodes, node, s, e))
                if shares := self._place_later(request, sorted(usable), room):
                    return start, shares
            if not changes:
                return None
            start, due = changes[0][0], []
            while changes and changes[0][0] == start:
                due.append(heapq.heappop(changes)[1])
        return None

    def _outlook(self, nodes: NodeSet, node: int, request: Request, start: float, end: float) -> tuple[int, float]:
        """The CPUs that a node can give over the span, and the next start at which it might give more."""
        if nodes.closed and (reopens := self._reopens(nodes, node, start, end)) is not None:
            return 0, reopens
        host, profile = self._hosts[node], self._profile(node)
        room = profile.during(start, end)
        cpus = usable_cpus(request, host, room) if room[0] > 0 else 0
        may_rise = profile.next_step(start)
        if profile.dips and not cpus:
            step, over = profile.tightest(start, end)
            if not usable_cpus(request, host, step):
                return 0, over
        if cpus and node in nodes.closed:
            # A later span may run into the next window, and then the node is worth another look when that ends.
            later = nodes.closed[node][bisect_right(nodes.closed[node], start, key=itemgetter(0)) :]
            may_rise = min([may_rise, *(window[1] for window in later[:1])])
        return cpus, may_rise

    def start(self, shares: Shares, end: float) -> None:
        for share in shares:
            node = self._index[share.node]
            self._profiles[node] = self._profile(node).less(share.room, -math.inf, end)
            old, new = self._free_cpus[node], self._free_cpus[node] - share.slots
            self._free_cpus[node] = new
            for ranking in self._rankings.values():
                ranking.update(node, old, new)

    def book(self, shares: Shares, start: float, end: float) -> None:
        for share in shares:
            node = self._index[share.node]
            self._profiles[node] = self._profile(node).less(share.room, start, end)

    def release_early(self, shares: Shares, start: float, end: float) -> None:
        """A job that was to run until `end` will be gone by `start`."""
        self._too_long.clear()
        for share in shares:
            if (node := self._index.get(share.node)) is not None:
                self._profiles[node] = self._profile(node).less(negative(share.room), start, end)
