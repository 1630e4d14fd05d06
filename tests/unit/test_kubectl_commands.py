"""No command that Windlass prints or documents can reach another project's kind of the same name.

kubectl gives `job` to batch/v1. It may give `queue` to Volcano, `nodepool` to Karpenter and `reservation` to
Koordinator.
"""

import ast
import re
from pathlib import Path

import pytest

from windlass.api import GROUP
from windlass.api.crds import KINDS

ROOT = Path(__file__).parents[2]
PLACES = ("README.md", "Makefile", "charts", "crds", "docs", "examples", "operator", "tools")
SUFFIXES = ("", ".json", ".md", ".py", ".sh", ".tpl", ".txt", ".yaml")
BARE_NAMES = {name.lower() for kind in KINDS.values() for name in (kind.__name__, kind.plural)}
VERBS = "annotate|create|delete|describe|edit|explain|get|label|logs|patch|wait|can-i +[a-z]+"
COMMAND = re.compile(rf"\bkubectl\b[^`|;\n]*?\s(?:{VERBS}) +([^`|;#\n]*)")
OPTION = re.compile(r"(?<!\S)(?:(?:-[cflnop]|--(?:namespace|output|selector|for|type|timeout|as)) +\S+|-\S+)")


def ambiguous_kinds(text):
    for command in COMMAND.finditer(text.replace("\\\n", " ")):
        first, *others = OPTION.sub("", command[1]).split() or [""]
        for word in [*first.split(","), *(word for word in others if "/" in word)]:
            kind = word.strip("\"'.:)").partition("/")[0].lower()
            if kind.partition(".")[0] in BARE_NAMES and not re.search(rf"\.(?:{GROUP}|batch)\b", kind):
                yield kind


def text_of(path):
    """For Python, also each string as it is printed: the source may split it over lines."""
    text = path.read_text()
    if path.suffix != ".py":
        return text
    strings = (node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.JoinedStr | ast.Constant))
    return "\n".join([text, *map(ast.unparse, strings)])


@pytest.mark.parametrize(
    ("text", "kinds"),
    [
        ("remove it with `kubectl delete queue default`.", ["queue"]),
        ("Check with kubectl get nodepools.", ["nodepools"]),
        ("kubectl get wq,reservations,schedulingpolicies -o yaml", ["reservations", "schedulingpolicies"]),
        ("kubectl -n lab wait --for condition=Finished \\\n  wjob/a Job/b", ["job"]),
        ("kubectl explain queue.spec", ["queue.spec"]),
        ("kubectl auth can-i create jobs", ["jobs"]),
        ("kubectl get queues.windlass.dev,wnp", []),
        ("kubectl logs -n queue jobs.batch/hook", []),
        ("kubectl label node queue a=b  # for the job/queue", []),
    ],
)
def test_what_counts_as_ambiguous(text, kinds):
    assert list(ambiguous_kinds(text)) == kinds


def test_every_command_names_its_kind_beyond_doubt():
    paths = [path for place in PLACES for path in (ROOT / place, *(ROOT / place).rglob("*"))]
    texts = {path: text_of(path) for path in paths if path.is_file() and path.suffix in SUFFIXES}
    assert COMMAND.search(texts[ROOT / "charts/windlass/templates/NOTES.txt"])
    assert {(str(path.relative_to(ROOT)), kind) for path in texts for kind in ambiguous_kinds(texts[path])} == set()
