"""`windlass logs`."""

import sys
from typing import Annotated

from typer import Option

from windlass.api import labels
from windlass.cli.console import Format, Namespace, Output, fail, print_json
from windlass.cli.jobs import JobReference
from windlass.client.lookup import find_job
from windlass.kube.client import Client


def logs(
    job: JobReference,
    namespace: Namespace = None,
    rank: Annotated[
        int | None, Option(min=0, help="Only this node's output. Default: every node that runs the command.")
    ] = None,
    attempt: Annotated[int | None, Option(min=1, help="An earlier attempt. Default: the last.")] = None,
    follow: Annotated[
        bool, Option("--follow", "-f", help="Keep printing the first node's, or --rank's, output.")
    ] = False,
    output: Output = Format.TABLE,
) -> None:
    """What a job has printed. It stays for as long as the job's record does."""
    client = Client.connect()
    found = find_job(client, job, namespace or client.namespace)
    status, path = found.status, f"/api/v1/namespaces/{found.metadata.namespace}/pods"
    if found.spec.array:
        fail(f'job "{found.name}" is an array: name a member, as in {status.id}[INDEX] or {found.name}-INDEX')
    if not status.attempt:
        fail(f'job "{found.name}" has not started: {status.reason or "it is new"}: {status.message}')
    if follow and output == Format.JSON:
        fail("--follow cannot print JSON")
    if rank is None and (follow or found.spec.launch == "Head"):
        rank = 0
    wanted = {labels.JOB_UID: found.metadata.uid, labels.ATTEMPT: attempt or status.attempt, labels.RANK: rank}
    selector = ",".join(f"{key}={value}" for key, value in wanted.items() if value is not None)
    pods = {int(pod["metadata"]["labels"][labels.RANK]): pod for pod in client.list(path, labelSelector=selector)}
    if not pods:
        fail(f'job "{found.name}" has no such pod: it was deleted, or the rank or attempt does not exist')
    texts = []
    for number, pod in sorted(pods.items()):
        chunks = client.stream(f"{path}/{pod['metadata']['name']}/log", container=labels.CONTAINER, follow=follow)
        node = pod["spec"].get("nodeName")
        if output == Format.JSON:
            texts.append({"rank": number, "node": node, "log": b"".join(chunks).decode(errors="replace")})
            continue
        if len(pods) > 1:
            print(f"==> rank {number} on {node} <==", flush=True)
        for chunk in chunks:
            sys.stdout.buffer.write(chunk)
            sys.stdout.buffer.flush()
    if output == Format.JSON:
        print_json(texts)
