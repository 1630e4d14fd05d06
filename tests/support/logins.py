"""Kubeconfigs whose credentials run out while a command is using them."""

import json
import sys
import time
from pathlib import Path

import yaml

from tests.support.waiting import wait_for


def kubeconfig_with(sandbox, directory, user):
    config = yaml.safe_load(sandbox.kubeconfig.read_text())
    config["users"][0]["user"] = user
    (directory / "config").write_text(json.dumps(config))
    return str(directory / "config")


class Plugin:
    """A kubeconfig for ann with login_plugin.py. `announces` is whether that tells when its certificate expires."""

    def __init__(self, sandbox, directory, *, seconds=3, announces=True):
        self._directory = directory
        authority = sandbox._layout.authority
        settings = {"key": str(authority.key), "certificate": str(authority.certificate)}
        (directory / "settings.json").write_text(json.dumps(settings | {"seconds": seconds, "announces": announces}))
        plugin = {
            "command": sys.executable,
            "args": ["-P", str(Path(__file__).with_name("login_plugin.py")), str(directory)],
        }
        self.kubeconfig = kubeconfig_with(sandbox, directory, {"exec": plugin})

    @property
    def runs(self):
        return len((self._directory / "runs").read_text())

    def wait_for_expiry(self):
        expiry = float((self._directory / "expiry").read_text())
        wait_for(lambda: time.time() > expiry + 1, "the certificate to expire")
