"""The light view of a Job agrees with the model, and ids name the same jobs in both."""

import pytest

from windlass.api import job_status
from windlass.api.job import Job
from windlass.client import job_view
from windlass.client.job_view import Field, JobView
from windlass.client.lookup import JobId, by_number, choose_job
from windlass.kube.errors import ApiError

FIELDS = {name: field for name, field in vars(JobView).items() if isinstance(field, Field)}
SCHEMA = Job.model_json_schema(by_alias=True)


def body(name, number, namespace="ann", **spec):
    metadata = {"name": name, "namespace": namespace}
    return {"metadata": metadata, "spec": {"command": ["true"], **spec}, "status": {"id": number}}


BODIES = [
    body("sweep-3", 12, arrayMember={"job": "sweep", "uid": "u", "id": 12, "index": 3}),
    body("sweep", 12, array={"indices": "1-4"}),
    body("12", 7),
    body("other", 8, namespace="bob"),
]


@pytest.mark.parametrize("name", FIELDS)
def test_each_field_is_in_the_model_with_the_same_default(name):
    schema = SCHEMA
    for key in FIELDS[name].keys:
        schema = schema.get("anyOf", [schema])[0]
        if "$ref" in schema:
            schema = SCHEMA["$defs"][schema["$ref"].rpartition("/")[2]]
        assert key in schema["properties"]
        schema = schema["properties"][key]
    default = FIELDS[name].default
    assert isinstance(default, dict) or (schema.get("default") or None) == (default or None)


def test_the_phases_are_those_of_the_model():
    assert (set(job_view.ACTIVE), set(job_view.FINISHED)) == (job_status.ACTIVE, job_status.FINISHED)


def test_an_array_is_grouped_with_its_members():
    trees = by_number([JobView(body, "hpc") for body in BODIES])
    assert list(trees) == [7, 8, 12]
    assert [(job.id, job.stored) for job in map(trees[12].pick, (None, 3, 4))] == [
        ("12[].hpc", True),
        ("12[3].hpc", True),
        ("12[4].hpc", False),
    ]
    assert (trees[12].pick(5), trees[7].pick(1), JobId.parse("sweep")) == (None, None, None)


@pytest.mark.parametrize(
    ("reference", "name"),
    [
        ("sweep", "sweep"),
        ("12", "12"),
        ("12[]", "sweep"),
        ("12.hpc", "sweep"),
        ("12[3].hpc", "sweep-3"),
        ("8", "other"),
    ],
)
def test_a_name_comes_before_an_id(reference, name):
    assert choose_job([Job.from_stored(body) for body in BODIES], reference, "ann").name == name


@pytest.mark.parametrize("reference", ["other", "12[4]", "", "9"])
def test_an_unknown_job_is_named(reference):
    with pytest.raises(ApiError, match="there is no job"):
        choose_job([Job.from_stored(body) for body in BODIES], reference, "ann")
