"""Images for the tests, put together from conda-forge packages and this machine's libraries, with no registry."""

import asyncio
import hashlib
import io
import json
import os
import platform
import re
import shutil
import subprocess
import tarfile
from pathlib import Path

import rattler

from windlass.sandbox import tools
from windlass.sandbox.commands import run
from windlass.sandbox.locks import locked

MPI = "localhost/mpi:1"
SHELL_LESS = "localhost/shell-less:1"
APPLICATION = "localhost/application:1"

# Each with what its launcher starts, and the folders that it reads.
_MPI_BUILDS = {
    "openmpi": ("openmpi ==5.0.11", ["bin/mpirun", "bin/prte*", "etc/*", "lib/pmix/*.so", "share/p[mr]*/**/*.txt"]),
    "openmpi4": (
        "openmpi ==4.1.6",
        ["bin/mpirun", "bin/orted", "etc/*", "lib/openmpi/*.so", "lib/pmix/*.so", "share/*p*m*i*/*.txt"],
    ),
    "mpich": ("mpich ==4.3.2", ["bin/mpirun", "bin/hydra_pmi_proxy"]),
    "mpich5": ("mpich ==5.0.2", ["bin/mpirun", "bin/hydra_pmi_proxy"]),
}
# What a login needs: OpenSSH does not start for a uid that has no name.
_LOGIN_PACKAGES = {"ssh": "openssh", "tcsh": "tcsh", "zsh": "zsh"}
# Like Debian's, the profile starts PATH afresh.
_ETC = {
    "/etc/passwd": "root:x:0:0::/root:/bin/sh\nimage-user:x:4321:4321::/:/bin/sh\ndatabase:x:70:70::/:/bin/sh",
    "/etc/group": "root:x:0:\ndatabase:x:70:\nvideo:x:44:\n",
    "/etc/profile": "PATH=/usr/local/bin:/usr/bin:/bin\nexport PATH FROM_SITE=profile\n",
}
_ALLREDUCE = r"""
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int rank, size, sum;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int mine = rank + 1;
    MPI_Allreduce(&mine, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    char host[256];
    gethostname(host, sizeof host);
    printf("rank %d of %d sum %d uid %d host %s\n", rank, size, sum, (int) getuid(), host);
    return MPI_Finalize();
}
"""


def mpi_archive():
    """Busybox, dash as /bin/sh, other shells, OpenSSH, and /opt/NAME/bin/{mpirun,allreduce} for each MPI. Cached."""
    digest = hashlib.sha256(Path(__file__).read_bytes() + platform.machine().encode()).hexdigest()[:8]
    home = tools.cache_directory() / "test-images"
    archive = home / f"mpi-{digest}.tar"
    home.mkdir(parents=True, exist_ok=True)
    with locked(home):
        if not archive.exists():
            _build_mpi(home, archive)
    return archive


def shell_less_archive(directory):
    """An image whose only programs are cat, hostname, sleep, whoami and touch."""
    archive = directory / "shell-less.tar"
    links = {f"/bin/{program}": "cat" for program in ("hostname", "sleep", "whoami", "touch")}
    _write(archive, SHELL_LESS, {"/bin/cat": _busybox()}, links)
    return archive


def application_archive(directory, tag=APPLICATION):
    """An image with an entrypoint, default arguments and a directory of its own. Like CUDA's, it claims every GPU."""
    archive = directory / "application.tar"
    program = (
        b'#!/bin/sh\necho "$PWD $(whoami) $NVIDIA_VISIBLE_DEVICES rank $WINDLASS_RANK of $(wc -l < $PBS_NODEFILE): $*"'
    )
    files = {"/bin/busybox": _busybox(), "/application/main": program}
    links = {f"/bin/{name}": "busybox" for name in ("sh", "whoami", "wc")}
    config = {"Entrypoint": ["./main"], "Cmd": ["default"], "WorkingDir": "/application"}
    _write(archive, tag, files, links, Env=["PATH=/bin", "NVIDIA_VISIBLE_DEVICES=all"], **config)
    return archive


def _busybox():
    return next(tools.install_runtime(print).glob("**/bin/busybox"))


def _build_mpi(home, archive):
    if not shutil.which("gcc"):
        run("apt-get", "update")
        run("apt-get", "install", "--yes", "gcc", "libc6-dev", env={"DEBIAN_FRONTEND": "noninteractive"})
    files = {"/bin/busybox": _busybox(), "/bin/sh": Path("/bin/dash"), "/bin/bash": Path("/bin/bash")}
    links = {f"/bin/{applet}": "busybox" for applet in run(_busybox(), "--list").split()}
    for name, (package, patterns) in _MPI_BUILDS.items():
        prefix = home / name
        asyncio.run(_install([package], prefix))
        libraries = [f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-Wl,--allow-shlib-undefined", "-lmpi"]
        run("gcc", "-xc", "-", f"-I{prefix}/include", "-o", prefix / "bin/allreduce", *libraries, input=_ALLREDUCE)
        # The packages have their prefix compiled in, so the image keeps it.
        found = [path for pattern in ["bin/allreduce", *patterns] for path in prefix.glob(pattern) if path.is_file()]
        files |= {str(path): path for path in found}
        links[f"/opt/{name}"] = str(prefix)
    asyncio.run(_install(list(_LOGIN_PACKAGES.values()), home / "login"))
    for program in _LOGIN_PACKAGES:
        files[str(home / "login/bin" / program)] = home / "login/bin" / program
        links[f"/bin/{program}"] = str(home / "login/bin" / program)
    files |= {str(library): library for library in _libraries(files.values())}
    files |= {name: text.encode() for name, text in _ETC.items()} | {"/image/bin/from-image": b"#!/bin/sh\necho image"}
    links["/usr/bin/env"] = "/bin/busybox"
    unfinished = archive.with_suffix(".part")
    _write(unfinished, MPI, files, links, Env=["PATH=/image/bin:/bin"])
    unfinished.rename(archive)


async def _install(packages, prefix):
    downloads = tools.cache_directory() / "downloads"
    gateway = rattler.Gateway(cache_dir=downloads / "index")
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], packages, gateway=gateway, virtual_packages=machine)
    await rattler.install(records, prefix, cache_dir=downloads / "packages", show_progress=False)


def _libraries(programs):
    # ldd fails for the files that are not dynamic programs, and still lists the rest.
    listing = subprocess.run(["ldd", *programs], capture_output=True, text=True, check=False).stdout
    return {Path(os.path.normpath(path)) for path in re.findall(r"(/\S+) \(0x", listing)}


def _write(archive, tag, files, links, **config):
    """Each file is a path or its bytes."""
    layer = io.BytesIO()
    with tarfile.open(fileobj=layer, mode="w") as tar:
        for folder in sorted({parent for name in [*files, *links] for parent in Path(name).parents[:-1]}):
            _add(tar, str(folder), type=tarfile.DIRTYPE)
        _add(tar, "/tmp", type=tarfile.DIRTYPE, mode=0o1777)
        first = {}
        for name, source in files.items():
            data = source if isinstance(source, bytes) else source.read_bytes()
            # The MPIs have 60 MB of libraries in common, and every node has to unpack the image.
            if (twin := first.setdefault(hashlib.sha256(data).digest(), name)) == name:
                _add(tar, name, data)
            else:
                _add(tar, name, type=tarfile.LNKTYPE, linkname=twin.lstrip("/"))
        for name in sorted(links.keys() - files.keys()):
            _add(tar, name, type=tarfile.SYMTYPE, linkname=links[name])
    image = {
        "architecture": {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()],
        "os": "linux",
        "config": {"Env": ["PATH=/bin"], **config},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer.getbuffer()).hexdigest()}"]},
    }
    manifest = [{"Config": "config.json", "RepoTags": [tag], "Layers": ["layer.tar"]}]
    with tarfile.open(archive, "w") as tar:
        _add(tar, "layer.tar", layer.getvalue())
        _add(tar, "config.json", json.dumps(image).encode())
        _add(tar, "manifest.json", json.dumps(manifest).encode())


def _add(tar, name, data=b"", **fields):
    entry = tarfile.TarInfo(name.lstrip("/"))
    for field, value in {"mode": 0o755, "size": len(data), **fields}.items():
        setattr(entry, field, value)
    tar.addfile(entry, io.BytesIO(data))
