"""Log lines: JSON for collectors, or text for people. Users' text cannot break out of either."""

import logging

from pythonjsonlogger.json import JsonFormatter


class _Text(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        subject = "".join(f" {key}={getattr(record, key)}" for key in ("job", "id", "event") if hasattr(record, key))
        return (super().formatMessage(record) + subject).encode("unicode_escape").decode()


def configure(level: str, *, as_json: bool) -> None:
    handler = logging.StreamHandler()
    names = {"levelname": "level", "name": "logger"}
    if as_json:
        handler.setFormatter(JsonFormatter(["levelname", "name", "message"], rename_fields=names, timestamp="time"))
    else:
        handler.setFormatter(_Text("%(asctime)s %(levelname)s %(message)s"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("windlass").setLevel(level.upper())
    # kopf logs every refusal as a failed handler. The webhook logs them itself, as what they are.
    logging.getLogger("kopf.objects").setLevel(logging.CRITICAL)
