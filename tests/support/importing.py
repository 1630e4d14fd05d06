"""Imports from text, and reads the result as a user would: the YAML, the report, and who gets in."""

from pathlib import Path

import pytest

from windlass.api.access import Submitter
from windlass.api.crds import KINDS
from windlass.api.manifests import parse, read_documents
from windlass.importers.run import import_site
from windlass.importers.source import Source
from windlass.policy.refusal import Refusal
from windlass.policy.routing import check_reachable
from windlass.policy.site import Site

ROOT = Path(__file__).parents[2]
SAMPLES = ROOT.parent / "shared" / "samples"
EXAMPLES = {
    kind: ROOT / "examples" / "import" / name
    for kind, name in (
        ("qmgr", "server.qmgr"),
        ("nodes", "nodes"),
        ("maui", "maui.cfg"),
        ("yarn", "capacity-scheduler.xml"),
    )
}
needs_samples = pytest.mark.skipif(not SAMPLES.is_dir(), reason="real sites' files are not in ../shared/samples")


def sample_sites():
    """Every real file alone, and the files of one site together."""
    alone = [{kind: path} for kind in EXAMPLES for path in sorted((SAMPLES / kind).glob("*"))]
    together = {}
    for files in alone:
        together.setdefault(next(iter(files.values())).stem.partition("-")[0], {}).update(files)
    return alone + [files for files in together.values() if len(files) > 1]


def queue(name="q", **attributes):
    """qmgr commands for an open queue. "__" in a keyword stands for a dot."""
    attributes = {"queue_type": "Execution", "enabled": True, "started": True} | attributes
    return f"create queue {name}\n" + _set(f"queue {name}", attributes)


def server(**attributes):
    return _set("server", attributes)


def _set(target, attributes):
    return "".join(f'set {target} {key.replace("__", ".")} = "{value}"\n' for key, value in attributes.items())


def xml(properties):
    """One property a line, from line 2."""
    rows = (
        f"<property><name>yarn.scheduler.capacity.{name}</name><value>{value}</value></property>\n"
        for name, value in properties.items()
    )
    return f"<configuration>\n{''.join(rows)}</configuration>\n"


class Import:
    def __init__(self, server_host=None, **files):
        self.result = import_site(server_host=server_host, **{k: Source(k, _bytes(v)) for k, v in files.items()})
        self.report = "\n".join(self.result.report.lines())
        self.warnings = "\n".join(self.result.report.warnings())
        self.site = Site(self.result.objects)

    def spec(self, title="SchedulingPolicy/default"):
        return {item.title: item.to_manifest()["spec"] for item in self.result.objects}[title]

    def reread(self):
        documents = read_documents(self.result.manifests().encode(), "the manifests")
        return [parse(KINDS[document["kind"]], document) for document in documents]

    @property
    def unsupported(self):
        return [setting.text for setting in self.result.report.unsupported]

    def admits(self, queue, user, *groups, host=None):
        try:
            check_reachable(self.site, queue, Submitter(user=user, groups=groups, host=host))
        except Refusal:
            return False
        return True


def _bytes(content):
    if isinstance(content, Path):
        return content.read_bytes()
    return content if isinstance(content, bytes) else content.encode()
