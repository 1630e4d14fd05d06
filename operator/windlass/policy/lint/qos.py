"""Qualities of service that are unknown or that nobody may use, and preemption with one side missing."""

from windlass.policy.lint.finding import Finding, Findings, credential_settings, unknown
from windlass.policy.site import POLICY, Site


def check(site: Site) -> Findings:
    policy = site.policy
    lists = [(POLICY, f"{field}.qos", s.qos) for _, field, s in credential_settings(site) if s.qos]
    lists += [(queue.title, "spec.qos", queue.spec.qos) for queue in site.queues.values() if queue.spec.qos]
    yield from unknown(site, POLICY, "spec.defaultQos", "Qos", [policy.default_qos])
    usable = {policy.default_qos}
    for title, field, choice in lists:
        usable |= {*choice.allowed, choice.default}
        yield from unknown(site, title, field, "Qos", [*choice.allowed, choice.default])
    for name, qos in policy.qos.items():
        field = f'spec.qos["{name}"]'
        if name not in usable:
            message = f"nobody may use {field}: list it in the qos of a user, group, account or queue, or as defaultQos"
            yield Finding(POLICY, "UnusedQos", message)
        if qos.preemptor and not any(qos.preempts(other) for other in policy.qos.values()):
            message = f"{field}.preemptor has no effect: no QoS is preemptible, but for preemptors of no lower priority"
            yield Finding(POLICY, "NothingToPreempt", message)
        if qos.preemptible and not any(other.preempts(qos) for other in policy.qos.values()):
            yield Finding(POLICY, "NoPreemptor", f"{field}.preemptible has no effect: no QoS is a preemptor of it")
    if not (policy.preemption.reclaim or any(qos.preemptor for qos in policy.qos.values())):
        for attribute, field in (("grace_period", "gracePeriod"), ("minimum_run_time", "minimumRunTime")):
            if attribute in policy.preemption.model_fields_set:
                message = f"spec.preemption.{field} has no effect: reclaim is false, and no QoS is a preemptor"
                yield Finding(POLICY, "IgnoredSetting", message)
