"""The flags that describe a launch, for every command that takes a source file."""

from pathlib import Path
from typing import Annotated, Any

import typer

from dvfsmodel.errors import DvfsError

KernelOption = Annotated[
    list[str] | None,
    typer.Option(
        "--kernel", metavar="NAME", help="Take only this kernel: k, ns::k or k<float, 4>. Can be repeated."
    ),
]
GridOption = Annotated[str | None, typer.Option("--grid", metavar="X[,Y[,Z]]", help="Blocks in the grid.")]
BlockOption = Annotated[str | None, typer.Option("--block", metavar="X[,Y[,Z]]", help="Threads in a block.")]
SharedOption = Annotated[
    int | None, typer.Option("--shared", metavar="BYTES", help="Dynamic shared memory for each block.")
]
ArgOption = Annotated[
    list[str] | None,
    typer.Option(
        "--arg",
        metavar="NAME=VALUE",
        help="A parameter, by name or position from 0. KERNEL.NAME=VALUE is for one kernel alone, "
        "and NAME=@file.npy fills a buffer.",
    ),
]
BufferOption = Annotated[
    list[str] | None,
    typer.Option("--buffer", metavar="NAME=BYTES", help="A buffer's size, in place of the one worked out."),
]
DefineOption = Annotated[list[str] | None, typer.Option("-D", metavar="NAME[=VALUE]", help="Define a macro.")]
IncludeOption = Annotated[list[Path] | None, typer.Option("-I", metavar="DIR", help="Look for headers here.")]
MainArgsOption = Annotated[
    str | None, typer.Option("--main-args", metavar='"…"', help="The command line of the file's main.")
]
NoMainOption = Annotated[
    bool,
    typer.Option("--no-main", help="Run no host code: assume the launches, even if the file has a main."),
]


def launch_keywords(
    kernel: KernelOption = None,
    grid: GridOption = None,
    block: BlockOption = None,
    shared: SharedOption = None,
    arg: ArgOption = None,
    buffer: BufferOption = None,
    define: DefineOption = None,
    include: IncludeOption = None,
    main_args: MainArgsOption = None,
    no_main: NoMainOption = False,
) -> dict[str, Any]:
    """The flags as keywords of `compiler.requests.launch_request`."""
    return {
        "kernel": kernel[0] if kernel and len(kernel) == 1 else kernel or None,
        "grid": grid,
        "block": block,
        "shared": shared,
        "args": _assignments(arg, "--arg"),
        "buffer_bytes": {
            key: _whole_number(size, "--buffer") for key, size in _assignments(buffer, "--buffer").items()
        },
        "defines": define or (),
        "include_dirs": include or (),
        "main_args": main_args,
        "no_main": no_main,
    }


def _assignments(texts: list[str] | None, flag: str) -> dict[str | int, str]:
    assignments: dict[str | int, str] = {}
    for text in texts or ():
        name, _, value = (part.strip() for part in text.partition("="))
        if not (name and value):
            raise DvfsError(f"{flag} takes NAME=VALUE, as in {flag} n=1024, not '{text}'.")
        assignments[int(name) if name.isdecimal() else name] = value
    return assignments


def _whole_number(text: str, flag: str) -> int:
    if not text.strip().isdecimal():
        raise DvfsError(f"{flag} takes whole numbers, not '{text}'.")
    return int(text)
