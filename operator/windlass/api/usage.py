"""UsageRecord: the CPU and GPU time that jobs held in one period. Fair share and reports read these."""

from pydantic import Field

from windlass.api.base import Column, Model, Resource, doc
from windlass.api.units import Time


class UsageEntry(Model):
    user: str = Field(description="The jobs' owner.")
    queue: str = Field(description="Their queue.")
    group: str = doc("The charged group.", "")
    account: str = doc("The charged account.", "")
    qos: str = doc("The quality of service.", "")
    cpu_seconds: float = doc("CPUs held, times seconds.", 0.0)
    gpu_seconds: float = doc("GPUs held, times seconds.", 0.0)


class UsageSpec(Model):
    start: Time = Field(description="The start of the period.")
    end: Time = Field(description="Its end: the next boundary of a fair-share window or of a UTC day.")
    charged_until: Time = Field(description="The checkpoint up to which the entries are complete.")
    entries: tuple[UsageEntry, ...] = doc("One for each combination of credentials that ran.", ())


class UsageRecord(Resource):
    """The usage of one period, written by Windlass. Deleting it takes that usage out of fair share and reports."""

    plural = "usagerecords"
    columns = (
        Column("Start", ".spec.start"),
        Column("End", ".spec.end"),
        Column("Charged-Until", ".spec.chargedUntil"),
    )

    spec: UsageSpec = Field(description="The period and its usage.")
