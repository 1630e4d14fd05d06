"""What a job's container starts, and the files that it needs. A user's text is only ever an argument or a file."""

import re
from typing import NamedTuple

from windlass.api.job import JobSpec
from windlass.controller import runtime
from windlass.controller.launch import Launch

_SCRIPT = f"{runtime.FILES}/script"
_INTERPRETER = re.compile(r"#![ \t]*(\S+)[ \t]*(.*)")


class Entrypoint(NamedTuple):
    command: list[str]
    files: dict[str, str]  # By path under runtime.FILES.
    is_bare: bool = False  # The job's command is the container's, with no script around it.


def entrypoint(launch: Launch, rank: int) -> Entrypoint:
    spec, role = launch.job.spec, launch.role(rank)
    files = {} if launch.is_multi_node else _slot_lists(launch)
    program: list[str] = []
    if role != "worker":
        program = [*(spec.command or (*_interpreter(spec), _SCRIPT)), *spec.args]
    if spec.script:
        # Workers have it too, for the script that runs `pbsdsh $0`.
        files["script"] = _clean(spec.script)
    stdout, stderr = _output_files(launch) if rank == 0 else ("", "")
    if not (launch.is_multi_node or spec.script or spec.interactive or stdout or stderr or _must_check_dir(launch)):
        return Entrypoint(program, files, is_bare=True)

    shell = f"{runtime.BUSYBOX} sh" if launch.is_multi_node else "/bin/sh"
    files["run"] = runtime.source("run")
    files["bin/pbsdsh"] = f"#!{shell}\n{runtime.source('pbsdsh')}"
    if stdout or stderr:
        files["output"] = runtime.source("output")
    if launch.is_multi_node:
        files |= {name: runtime.source(name) for name in ("peers", "protocol", "agent", "call")}
        files["bin/windlass-rsh"] = f"#!{shell}\n{runtime.source('rsh')}"
        files["bin/ssh"] = files["bin/pbs_tmrsh"] = f"#!{shell}\n. {runtime.RSH}\n"
    command = [*shell.split(), f"{runtime.FILES}/run", launch.working_dir or ".", stdout, stderr, *program]
    return Entrypoint(command, files)


def stored_name(path: str) -> str:
    """Of a file in a Secret or an annotation, neither of which has directories."""
    return path.rpartition("/")[2]


def _clean(script: str) -> str:
    """Undoes what an editor on Windows does."""
    return script.removeprefix("\ufeff").replace("\r\n", "\n")


def _interpreter(spec: JobSpec) -> list[str]:
    if spec.shell:
        return [spec.shell]
    line = _INTERPRETER.match(_clean(spec.script or ""))
    if not line and any(variable.name == "PBS_O_SHELL" for variable in spec.env):
        # Torque ran such a script in the submitter's login shell.
        return ["/bin/sh", "-c", '[ -x "$PBS_O_SHELL" ] && exec "$PBS_O_SHELL" "$@"; exec /bin/sh "$@"', "sh"]
    # As in Linux, all that follows the interpreter is one argument.
    return [word for word in (line[1], line[2].strip()) if word] if line else ["/bin/sh"]


def _must_check_dir(launch: Launch) -> bool:
    """The container runtime would make a missing directory, as root, even on shared storage."""
    known = {None, "/", launch.defaults.working_dir, *(storage.mount_path for storage in launch.policy.shared_storage)}
    return launch.job.spec.working_dir not in known


def _output_files(launch: Launch) -> tuple[str, str]:
    """For standard output and standard error. An empty name is no file."""
    output, member = launch.job.spec.output, launch.job.spec.array_member
    if not output:
        return "", ""
    fields = {"%j": str(launch.number), "%a": str(member.index) if member else "", "%%": "%"}

    def file(pattern: str | None) -> str:
        if pattern is None or pattern == "/dev/null":
            return ""
        path = re.sub("%[ja%]", lambda field: fields[field[0]], pattern)
        return f"./{path}" if path.startswith("-") else path  # Or tee would take it for an option.

    stdout, stderr = file(output.stdout), file(output.stderr)
    return (stdout or stderr,) * 2 if output.join else (stdout, stderr)


def _slot_lists(launch: Launch) -> dict[str, str]:
    share, name = launch.job.status.placement[0], launch.pod_name(0)
    return {"nodes": f"{name}\n" * share.cpus, "gpus": "".join(f"{name}-gpu{gpu}\n" for gpu in range(share.gpus))}
