"""`windlass lint` on manifests."""

import json
from pathlib import Path

from typer.testing import CliRunner

from windlass.cli.main import app

CASES = Path(__file__).parents[3] / "examples" / "cases"
MESSAGE = "nobody can submit: spec.submit lists no users"


def lint(number, *arguments):
    result = CliRunner().invoke(app, ["lint", "-f", str(CASES / f"case{number}.yaml"), *arguments])
    return result.exit_code, result.stdout


def test_no_findings():
    assert lint(1) == (0, "No findings. The manifests hold no Nodes, so pools were not checked.\n")
    assert lint(1, "-o", "json") == (0, "[]\n")


def test_findings():
    assert lint(2) == (1, f"Queue/tool: {MESSAGE} [AdmitsNobody]\n")
    code, output = lint(2, "-o", "json")
    assert (code, json.loads(output)) == (1, [{"object": "Queue/tool", "code": "AdmitsNobody", "message": MESSAGE}])


def test_a_name_that_the_cluster_would_refuse_is_refused():
    for kind, name, expected in [("SchedulingPolicy", "site", 'named "default"'), ("Queue", "Big_Q", "lower-case")]:
        text = f"{{apiVersion: windlass.dev/v1, kind: {kind}, metadata: {{name: {name}}}}}"
        assert expected in str(CliRunner().invoke(app, ["lint", "-f", "-"], input=text).exception)
