"""Warnings about what a new job asks of its pods and will not get, or not yet."""

from collections.abc import Iterator
from pathlib import PurePosixPath

from windlass.api.job import Job
from windlass.api.template import plain_path
from windlass.cluster import narrowing
from windlass.controller.admission.dry_runs import trials
from windlass.controller.admission.review import Knowledge
from windlass.controller.environment import DEVICE_VARIABLE
from windlass.controller.pod_volumes import ownership, storage_of, template_of
from windlass.controller.settings import Settings
from windlass.policy.pod_defaults import pod_defaults_of
from windlass.policy.refusal import Refusal
from windlass.scheduler.submission import Accepted


def warn_of_pods(knowledge: Knowledge, settings: Settings, job: Job, accepted: Accepted | None) -> Iterator[str]:
    for name in filter(DEVICE_VARIABLE.fullmatch, (variable.name for variable in job.spec.env)):
        yield f"spec.env: {name} is left out: a job sees only the GPUs that it asks for"
    if accepted and accepted.demand:
        yield from dict.fromkeys(_overruled(knowledge, job, accepted.credentials.queue))
        yield from _of_volumes(knowledge, settings, job, accepted)


def _overruled(knowledge: Knowledge, job: Job, queue: str) -> Iterator[str]:
    site = knowledge.gate.site
    if not (template := job.spec.template):
        return
    for defaults in (pod_defaults_of(site, queue, pools) for pools in {h.pod_pools for h in site.hosts_of(queue)}):
        for field in ("labels", "annotations"):
            for key, value in (getattr(template, field) or {}).items():
                if getattr(defaults, field).get(key, value) != value:
                    yield f'spec.template.{field}: "{key}" is replaced by the site\'s podDefaults'
        roots = [plain_path(mount["mountPath"]) for mount in defaults.volume_mounts]
        for path in (plain_path(mount.mount_path) for mount in template.volume_mounts):
            if any(map(PurePosixPath(path).is_relative_to, roots)):
                yield f"spec.template.volumeMounts: {path} is left out: the site's podDefaults have a volume there"


def _of_volumes(knowledge: Knowledge, settings: Settings, job: Job, accepted: Accepted) -> Iterator[str]:
    assert accepted.demand
    site, queue, namespace = knowledge.gate.site, accepted.credentials.queue, job.metadata.namespace or ""
    if not (claims := narrowing.claims_of(site, queue, accepted.defaults, job.spec, namespace)):
        return
    try:
        demand = narrowing.near_volumes(accepted.demand, claims, knowledge.cache.volumes)
        if not knowledge.fleet.on_idle_cluster(demand):
            causes = "; ".join(restriction.cause for restriction in demand.restrictions)
            yield f'the job will wait: too few nodes of queue "{queue}" can have its volumes: {causes}'
    except Refusal as refusal:
        yield f"the job will wait: {refusal.message}"
    if trial := next(trials(knowledge, settings, job, accepted), None):
        launch = trial.launch
        if shared := ownership(launch, 0, storage_of(launch, 0, template_of(launch, 0), ()).volumes).shared_claim:
            yield (
                f'its pods get no fsGroup, which would change the group of the files in shared claim "{shared}": '
                "it can write only to volumes that its uid can write to already"
            )
