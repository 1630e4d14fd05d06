"""The chart's values schema. It holds the CRDs' own, so that a misspelt field fails before anything is installed."""

from pathlib import Path

import yaml

from windlass.api.base import Json, Resource
from windlass.api.crds import definition
from windlass.api.nodepool import NodePool
from windlass.api.policy import SchedulingPolicy
from windlass.api.queue import Queue
from windlass.api.reservation import Reservation
from windlass.cli.operator import LogFormat, LogLevel

_TEXT: Json = {"type": "string"}
_WORD: Json = {"type": "string", "minLength": 1}
_FLAG: Json = {"type": "boolean"}
_WORDS: Json = {"type": "array", "items": _WORD}
_TEXTS_BY_NAME: Json = {"type": "object", "additionalProperties": _TEXT}
_LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
# The rest is prose, Kubernetes' own, or left to the webhook, whose messages are better.
_KEPT = ("type", "enum", "required", "minimum", "maximum", "minItems", "maxItems")


def _fields(*required: str, **properties: Json) -> Json:
    schema = {"type": "object", "additionalProperties": False, "properties": properties}
    return schema | ({"required": list(required)} if required else {})


def _by_name(schema: Json, pattern: str = rf"^{_LABEL}(\.{_LABEL})*$") -> Json:
    return {"type": "object", "propertyNames": {"pattern": pattern}, "additionalProperties": schema}


def _whole(least: int, most: int) -> Json:
    return {"type": "integer", "minimum": least, "maximum": most}


def _plain(structural: Json) -> Json:
    schema = {key: structural[key] for key in _KEPT if key in structural}
    for key in ("items", "additionalProperties"):
        if key in structural:
            schema[key] = _plain(structural[key])
    if "properties" in structural:
        schema["properties"] = {name: _plain(field) for name, field in structural["properties"].items()}
        schema["additionalProperties"] = False
    return schema


def _spec(kind: type[Resource]) -> Json:
    return _plain(definition(kind)["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"])


def build(chart: Path) -> Json:
    alerts = [rule["alert"] for rule in yaml.safe_load((chart / "alerts.yaml").read_text())["groups"][0]["rules"]]
    people = _fields(users=_WORDS, groups=_WORDS)
    amounts = {"type": "object", "additionalProperties": {"type": ["string", "number"]}}
    toleration = _fields(key=_TEXT, operator=_WORD, value=_TEXT, effect=_TEXT, tolerationSeconds={"type": "integer"})
    return {"$schema": "http://json-schema.org/draft-07/schema#"} | _fields(
        image=_fields(
            "repository",
            "pullPolicy",
            repository=_WORD,
            tag=_TEXT,
            pullPolicy={"enum": ["Always", "IfNotPresent", "Never"]},
            pullSecrets=_WORDS,
        ),
        toolboxImage=_TEXT,
        nodePools=_by_name(_spec(NodePool)),
        queues=_by_name(_spec(Queue)),
        reservations=_by_name(_spec(Reservation)),
        policy=_spec(SchedulingPolicy),
        starter=_FLAG,
        access=_fields(submitters=_by_name(people, f"^{_LABEL}$"), viewers=people, admins=people),
        dedicatedNodes=_fields(guard=_FLAG, exemptNamespaces=_WORDS),
        certManager=_fields(
            "enabled",
            enabled=_FLAG,
            issuerRef=_fields(name=_WORD, kind=_WORD, group=_WORD)
            | {"dependencies": {"kind": ["name"], "group": ["name"]}},
        ),
        monitoring=_fields(
            userMetrics=_FLAG,
            dashboards=_fields(enabled=_FLAG, namespace=_TEXT, labels=_TEXTS_BY_NAME, annotations=_TEXTS_BY_NAME),
            serviceMonitor=_fields(
                "interval", enabled=_FLAG, interval=_TEXT | {"pattern": "^[1-9][0-9]*[sm]$"}, labels=_TEXTS_BY_NAME
            ),
            rules=_fields(enabled=_FLAG, without={"type": "array", "items": {"enum": alerts}}, labels=_TEXTS_BY_NAME),
        ),
        # With none, the hook could never pass the webhook.
        replicas=_whole(1, 9),
        leaseSeconds=_whole(2, 600),
        drainSeconds=_whole(0, 120),
        workers=_whole(1, 1000),
        clusterDomain=_WORD,
        logFormat={"enum": [item.value for item in LogFormat]},
        logLevel={"enum": [item.value for item in LogLevel]},
        resources=_fields(requests=amounts, limits=amounts),
        podAnnotations=_TEXTS_BY_NAME,
        priorityClassName=_TEXT,
        nodeSelector=_TEXTS_BY_NAME,
        tolerations={"type": "array", "items": toleration},
        # Helm gives this to a chart that is another's dependency.
        **{"global": {"type": "object"}},
    )
