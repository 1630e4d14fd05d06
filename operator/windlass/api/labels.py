"""The labels and names on a job's pods."""

from windlass.api import GROUP

JOB_UID = f"{GROUP}/job-uid"
JOB_NAME = f"{GROUP}/job"  # Cut to the 63 characters of a label.
JOB_ID = f"{GROUP}/job-id"
ATTEMPT = f"{GROUP}/attempt"
RANK = f"{GROUP}/rank"
ROLE = f"{GROUP}/role"  # "head" (rank 0), and then "worker" with launch Head or "peer" with launch All.

CONTAINER = "job"
RELEASE_GATE = f"{GROUP}/release"


def stem(job_name: str, job_uid: str) -> str:
    """Starts the names of a job's pods, Service and Secret. It is a DNS label, and differs for a job made anew."""
    name = job_name.replace(".", "-")[:36].rstrip("-")
    return f"{'' if name[0].isalpha() else 'j'}{name}-{job_uid[:8]}"


def pod_name(job_name: str, job_uid: str, attempt: int, rank: int) -> str:
    return f"{stem(job_name, job_uid)}-{attempt}-{rank}"
