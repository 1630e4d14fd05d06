"""The `windlass` command. Each subcommand lives in a module of its own."""

from typing import Any

import typer
from typer.core import TyperGroup

from windlass import __version__
from windlass.api.manifests import ManifestError
from windlass.cli import accounting, can_i, hooks, importing, jobs, lint, logs, operator, sandbox, shares, simulate
from windlass.cli.console import fail
from windlass.kube.errors import ApiError
from windlass.policy.refusal import Refusal
from windlass.terminal import describe_os_error, standard_streams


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


app = typer.Typer(
    cls=_Commands,
    help="An HPC batch scheduler for Kubernetes.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for view in (jobs.explain, jobs.priority, logs.logs, shares.queues, shares.fairshare, shares.usage):
    app.command()(view)
app.command()(operator.run)
app.command()(operator.crds)
app.add_typer(hooks.app, name="hook")
app.add_typer(sandbox.app, name="sandbox")
app.command("import")(importing.import_)
app.command()(simulate.simulate)
app.command()(accounting.accounting)
app.command()(lint.lint)
app.command("can-i")(can_i.can_i)


@app.command()
def version() -> None:
    """Print the version."""
    print(__version__)


def main() -> None:
    app(prog_name="windlass")
