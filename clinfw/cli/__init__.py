"""The command line. Each command parses, calls the public API and prints."""

import atexit
import gc
import os
import sys
from typing import Annotated

import typer

import clinfw
from clinfw import InputError
from clinfw.cli.audit import audit
from clinfw.cli.check import check
from clinfw.cli.compare import compare
from clinfw.cli.evaluate import evaluate
from clinfw.cli.extract import extract
from clinfw.cli.init import init
from clinfw.cli.list_plugins import list_plugins
from clinfw.cli.predict import predict
from clinfw.cli.run import run
from clinfw.cli.sample_size import sample_size
from clinfw.cli.schema import schema

app = typer.Typer(
    help="Develop, validate and report clinical prediction models.",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.command()(init)
app.command()(run)
app.command()(check)
app.command()(predict)
app.command()(evaluate)
app.command()(compare)
app.command()(audit)
app.command()(sample_size)
app.command()(extract)
app.command()(list_plugins)
app.command()(schema)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"clinfw {clinfw.__version__}")
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version and exit.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    pass


def main() -> None:
    # Importing makes many objects and no garbage. Looking for it then, and at the exit, is a third of a short command.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    # A console that cannot show a character of a column's name must not end the run.
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        app(prog_name="clinfw")
    except InputError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
    except SystemExit as stop:
        if stop.code == 130:  # Ctrl-C: a normal exit would wait for the fits that are under way
            print("Interrupted.", file=sys.stderr, flush=True)
            os._exit(130)
        raise
