"""The `tailwatch` command. Each command imports what it needs late, so that all start quickly."""

import signal
import sys
import traceback
from importlib.metadata import version
from typing import Annotated

import typer

from tailwatch.core.errors import TailwatchError
from tailwatch.core.gc_tuning import collect_seldom
from tailwatch.core.resources import MissingResourceError
from tailwatch.core.temporary import remove_abandoned
from tailwatch_cli.commands import (
    accounts,
    artifact,
    channel,
    checkout,
    finding,
    fleet,
    project,
    pull,
    secret,
    service,
    trigger,
)
from tailwatch_cli.commands.annotate import annotate
from tailwatch_cli.commands.backup import backup, restore
from tailwatch_cli.commands.costly import costly
from tailwatch_cli.commands.detect import detect
from tailwatch_cli.commands.doctor import doctor
from tailwatch_cli.commands.import_results import import_results
from tailwatch_cli.commands.init import init, schema
from tailwatch_cli.commands.profile import profile
from tailwatch_cli.commands.rotate_key import rotate_key
from tailwatch_cli.commands.run import cancel, retry, run
from tailwatch_cli.commands.up import up
from tailwatch_cli.common.exit_status import FAILED

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in (
    init,
    schema,
    annotate,
    up,
    doctor,
    run,
    cancel,
    retry,
    profile,
    checkout.compare,
    checkout.variants,
    checkout.measure,
    checkout.bisect,
    costly,
    detect,
    backup,
    restore,
    rotate_key,
):
    app.command()(command)
app.command("import")(import_results)
for name, group in {
    "project": project.app,
    "service": service.app,
    "secret": secret.app,
    "artifact": artifact.app,
    "trigger": trigger.app,
    "pull": pull.app,
    "finding": finding.app,
    "channel": channel.app,
    "fleet": fleet.app,
    "user": accounts.users,
    "member": accounts.members,
    "token": accounts.tokens,
}.items():
    app.add_typer(group, name=name)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"tailwatch {version('tailwatch')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Continuous performance testing for HTTP servers and proxies."""


def main() -> None:
    collect_seldom()
    # A CI system cancels with SIGTERM, and builds must be cleaned up as after Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        remove_abandoned()
        app()
    except (TailwatchError, MissingResourceError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(FAILED)
    except Exception:
        # Python's own status for a crash is 1, which here means "regressed".
        traceback.print_exc()
        sys.exit(FAILED)
