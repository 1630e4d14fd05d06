"""What admission filled in on a job, kept in an annotation so that applying its manifest again changes nothing."""

from contextlib import suppress

from pydantic import ValidationError

from windlass.api import GROUP
from windlass.api.base import Json, Model

ANNOTATION = f"{GROUP}/admission"


class Stamp(Model):
    resources: tuple[str, ...] = ()  # The fields of spec.resources that were filled in.
    claimed: Json | None = None  # The submitter that the manifest gave, which was replaced.
    held_by: str | None = None  # The administrator who set the hold.

    @classmethod
    def read(cls, body: Json) -> "Stamp":
        with suppress(ValidationError):
            return cls.model_validate_json(
                body["metadata"].get("annotations", {}).get(ANNOTATION, "{}"), extra="ignore"
            )
        return cls()

    def write(self, body: Json) -> None:
        annotations = body["metadata"].get("annotations") or {}
        body["metadata"]["annotations"] = annotations | {ANNOTATION: self.model_dump_json(exclude_defaults=True)}
