"""The `windlass` command. Each subcommand lives in a module of its own, which is imported only when it is needed."""

import sys
from collections.abc import Iterable
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from windlass import __version__
from windlass.api.manifests import ManifestError
from windlass.cli.console import fail
from windlass.kube.errors import ApiError
from windlass.policy.refusal import Refusal
from windlass.terminal import collect_seldom, describe_os_error, standard_streams

# Each is a function, or a group of further subcommands.
_SUBCOMMANDS = {
    "explain": "jobs.explain",
    "priority": "jobs.priority",
    "logs": "logs.logs",
    "shell": "shell.shell",
    "history": "history.history",
    "queues": "shares.queues",
    "fairshare": "shares.fairshare",
    "usage": "shares.usage",
    "budgets": "budgets.budgets",
    "web": "web.web",
    "run": "operator.run",
    "history-service": "history_service.history_service",
    "history-copy": "history_service.history_copy",
    "login-agent": "login.login_agent",
    "login-credential": "login.login_credential",
    "crds": "operator.crds",
    "hook": "hooks.app",
    "sandbox": "sandbox.app",
    "import": "importing.import_",
    "simulate": "simulate.simulate",
    "tune": "tune.tune",
    "accounting": "accounting.accounting",
    "lint": "lint.lint",
    "can-i": "can_i.can_i",
}


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        # Here and not in main(), since typer answers a closed pipe with 1, which is the "no" of can-i and lint.
        try:
            with standard_streams():
                return super().invoke(ctx)
        except (ApiError, ManifestError, Refusal) as error:
            fail(str(error))
        except OSError as error:
            fail(describe_os_error(error))

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        """Wraps each command's first sentence, which typer would cut off after a few words."""
        shown = {name: command for name, command in self.commands.items() if not command.hidden}
        with formatter.section("Commands"):
            formatter.write_dl([(name, command.get_short_help_str(sys.maxsize)) for name, command in shown.items()])


def version() -> None:
    """Print the version."""
    print(__version__)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        version()
        raise typer.Exit


def _options(
    _: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    """An HPC batch scheduler for Kubernetes."""


def make_app(subcommands: Iterable[str] = _SUBCOMMANDS) -> typer.Typer:
    app = typer.Typer(
        cls=_Commands,
        callback=_options,
        context_settings={"help_option_names": ["-h", "--help"]},
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for name in subcommands:
        module, _, attribute = _SUBCOMMANDS[name].partition(".")
        found = getattr(import_module(f"windlass.cli.{module}"), attribute)
        if isinstance(found, typer.Typer):
            app.add_typer(found, name=name)
        else:
            app.command(name)(found)
    app.command()(version)
    return app


def main() -> None:
    named = _SUBCOMMANDS.keys() & sys.argv[1:2]
    if named & {"explain", "priority"}:
        collect_seldom()
    make_app(named or _SUBCOMMANDS)(prog_name="windlass")
