"""Builds the one image that every node starts with, since a sandbox reaches no registry."""

import hashlib
import io
import json
import platform
import tarfile
from pathlib import Path

from windlass.sandbox.commands import run
from windlass.sandbox.errors import SandboxError

BUSYBOX = "localhost/busybox:1"


def write_busybox(runtime: Path, archive: Path) -> None:
    """Write an image archive as `docker save` would, from the static busybox in the `runtime` tree."""
    binary = next((path for path in (runtime / "bin/busybox", runtime / "usr/bin/busybox") if path.is_file()), None)
    if binary is None:
        raise SandboxError(f"{runtime} holds no busybox: delete it, and it will be downloaded again")
    layer = _layer(binary)
    machine = platform.machine()
    config = {
        "architecture": {"x86_64": "amd64", "aarch64": "arm64"}.get(machine, machine),
        "os": "linux",
        # It is the pause image too, whose default command must never end.
        "config": {"Env": ["PATH=/usr/local/bin:/usr/bin:/bin"], "Cmd": ["sleep", "infinity"]},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }
    manifest = [{"Config": "config.json", "RepoTags": [BUSYBOX], "Layers": ["layer.tar"]}]
    with tarfile.open(archive, "w") as tar:
        _add(tar, "layer.tar", data=layer)
        _add(tar, "config.json", data=json.dumps(config).encode())
        _add(tar, "manifest.json", data=json.dumps(manifest).encode())


def _layer(binary: Path) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for directory in ("bin", "etc", "home", "root", "usr", "var"):
            _add(tar, directory, kind=tarfile.DIRTYPE, mode=0o755)
        _add(tar, "tmp", kind=tarfile.DIRTYPE, mode=0o1777)
        _add(tar, "usr/bin", kind=tarfile.SYMTYPE, target="../bin")  # For `#!/usr/bin/env sh`.
        _add(tar, "bin/busybox", mode=0o755, data=binary.read_bytes())
        for applet in sorted(set(run(binary, "--list").split()) - {"busybox"}):
            _add(tar, f"bin/{applet}", kind=tarfile.SYMTYPE, target="busybox")
        _add(tar, "etc/passwd", data=b"root:x:0:0:root:/root:/bin/sh\nnobody:x:65534:65534:nobody:/home:/bin/false\n")
        _add(tar, "etc/group", data=b"root:x:0:\nnogroup:x:65534:\n")
    return buffer.getvalue()


def _add(
    tar: tarfile.TarFile,
    name: str,
    *,
    kind: bytes = tarfile.REGTYPE,
    mode: int = 0o644,
    data: bytes = b"",
    target: str = "",
) -> None:
    entry = tarfile.TarInfo(name)
    entry.type, entry.mode, entry.size, entry.linkname = kind, mode, len(data), target
    tar.addfile(entry, io.BytesIO(data))
