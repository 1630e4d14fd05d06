"""Why a request can never fit in a queue, and what to ask for instead."""

from functools import reduce

from windlass.api.manifests import suggest
from windlass.api.units import MIB, format_memory
from windlass.policy.pod_size import Overhead
from windlass.policy.refusal import Refusal, counted
from windlass.scheduler.jobs import Demand
from windlass.scheduler.node_sets import NodeSets


def never_fits(node_sets: NodeSets, demand: Demand) -> Refusal:
    queue, request = demand.credentials.queue, demand.request
    hosts = node_sets.site.hosts_of(queue)
    if not hosts:
        return Refusal("NeverFits", f'queue "{queue}" has no nodes: {node_sets.site.why_no_hosts(queue)}')
    known = {name for host in hosts for name in host.properties}
    for part in request.parts:
        for name in sorted(part.properties - known):
            hint = suggest(name, known, "properties")
            return Refusal("NeverFits", f'spec.resources: no node of queue "{queue}" has property "{name}"; {hint}')
        if part.host and not any(part._replace(properties=frozenset()).suits(host) for host in hosts):
            hint = suggest(part.host, (host.name for host in hosts), "nodes")
            return Refusal("NeverFits", f'spec.resources: queue "{queue}" has no node "{part.host}"; {hint}')
    domains = node_sets.node_set(demand).domains
    rooms = [node_sets.site.hosts[node].room for domain in domains for node in domain.nodes]
    if not rooms:
        return Refusal("NeverFits", f'spec.resources: no node of queue "{queue}" suits {request.describe()}')
    cpus, gpus, memory, _ = map(max, zip(*rooms, strict=True))
    have = (
        f"{counted(len(rooms), 'suitable node')} with {counted(sum(room[0] for room in rooms), 'CPU')} in all, "
        f"and at most {counted(cpus, 'CPU')}, {counted(gpus, 'GPU')} and {format_memory(memory // MIB * MIB)} on one"
    )
    if len(domains) > 1:
        have += (
            f"; a job stays in one topology domain, of at most {counted(max(len(d.nodes) for d in domains), 'node')}"
        )
    if request.sizing and request.sizing.overheads:
        largest = reduce(Overhead.at_least, (overhead for _, overhead in request.sizing.overheads))
        have += f"; each pod also needs up to {largest.describe()} for podDefaults and injected containers"
    fix = "ask for less"
    if request.scatter and request.cpus <= sum(room[0] for room in rooms) and not request.least_gpus:
        fix += f", or write cpus: {request.cpus} for CPUs on any nodes"
    message = f'spec.resources: {request.describe()} can never fit in queue "{queue}", which has {have}; {fix}'
    return Refusal("NeverFits", message)
