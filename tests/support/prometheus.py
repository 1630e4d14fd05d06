"""Debian's Prometheus and promtool, unpacked into the cache, since installing them would start a service."""

import json
import math
import tempfile
import time
import urllib.request
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlencode

from tests.support.waiting import wait_for
from windlass.sandbox import network, tools
from windlass.sandbox.commands import run


def fetch(url):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=20) as response:
        return response.read().decode()


def program(name):
    def unpack(tree):
        with tempfile.TemporaryDirectory() as downloads:
            tools._apt("download", "prometheus", cwd=Path(downloads))
            run("dpkg-deb", "--extract", next(Path(downloads).glob("*.deb")), tree)

    return tools._cached("prometheus", ("prometheus",), unpack, print) / "usr/bin" / name


class Prometheus:
    """Runs on loopback until the sandbox ends, and scrapes every second."""

    def __init__(self, sandbox, directory, targets, rules):
        config = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [str(rules)],
            "scrape_configs": [{"job_name": "windlass", "static_configs": [{"targets": list(targets)}]}],
        }
        (directory / "prometheus.json").write_text(json.dumps(config))
        self._address = f"127.0.0.1:{network.free_port('127.0.0.1')}"
        self._started = time.time()
        flags = [f"--config.file={directory}/prometheus.json", f"--storage.tsdb.path={directory}/data"]
        sandbox.start("prometheus", [program("prometheus"), *flags, f"--web.listen-address={self._address}"])

        def scrapes_all():
            with suppress(OSError):
                return self.now("sum(up)") == [len(targets)]

        wait_for(scrapes_all, "Prometheus to scrape every target")

    def get(self, path, **params):
        return json.loads(fetch(f"http://{self._address}/api/v1/{path}?{urlencode(params)}"))["data"]

    def now(self, query):
        return [float(series["value"][1]) for series in self.get("query", query=query)["result"]]

    def history(self, query):
        """Every number that a graph of the query would show."""
        found = self.get("query_range", query=query, start=self._started, end=time.time(), step=1)["result"]
        return [number for series in found for _, value in series["values"] if math.isfinite(number := float(value))]
