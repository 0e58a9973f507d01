"""The `dvfsmodel` command."""

import gc
import logging
import os
import signal
import sys
from importlib import import_module
from typing import Annotated

import typer

from dvfsmodel import __version__
from dvfsmodel.cli.command import Command
from dvfsmodel.cli.output import note
from dvfsmodel.errors import DvfsError

COMMANDS = (
    "predict", "recommend", "profile", "generate", "collect", "train", "evaluate",
    "study", "gpus", "doctor", "clocks", "data",
)  # fmt: skip
GC_THRESHOLD = 5_000_000  # large inputs make many objects and few cycles


def _print_version(asked: bool) -> None:
    if asked:
        print(f"dvfsmodel {__version__}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Predict a CUDA kernel's time, power and energy at GPU clocks it never ran at.

    Example: dvfsmodel predict kernel.cu --core 1200 --mem 877
    """


def _build_app(first_word: str) -> typer.Typer:
    """Only the command that was asked for is imported."""
    app = typer.Typer(
        callback=_options,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,  # Rich's help takes a fifth of a second to load
    )
    for name in [first_word] if first_word in COMMANDS else COMMANDS:
        module = import_module(f"dvfsmodel.cli.{name}")
        if hasattr(module, "app"):
            app.add_typer(module.app, name=name)
        else:
            app.command(name, cls=Command)(getattr(module, name))
    return app


def main() -> None:
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]  # whatever the locale, as files are
    logging.basicConfig(format="%(message)s")
    logging.getLogger("dvfsmodel").setLevel(logging.INFO)
    for name in ("SIGTERM", "SIGHUP"):  # as on Ctrl-C, compilers stop and temporary folders go
        if (number := getattr(signal, name, None)) and signal.getsignal(number) is signal.SIG_DFL:
            signal.signal(number, lambda received, _: sys.exit(128 + received))
    gc.set_threshold(GC_THRESHOLD)
    words = sys.argv[1:]
    end = words.index("--") if "--" in words else len(words)
    try:
        # What follows "--" is a program to profile, which commands find as their context's object.
        _build_app(words[0] if words else "")(words[:end], prog_name="dvfsmodel", obj=words[end + 1 :])
    except Exception as error:
        if os.environ.get("DVFSMODEL_DEBUG"):
            raise
        note(f"error: {_message(error)}")
        sys.exit(1)


def _message(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, DvfsError | OSError):
        return str(error)
    return f"dvfsmodel has a fault ({error!r}). Please report it with what DVFSMODEL_DEBUG=1 prints."
