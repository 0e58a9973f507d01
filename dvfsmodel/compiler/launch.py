"""What the user asked for, and the complete launch that the interpreter or the GPU then runs."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dvfsmodel.errors import DvfsError
from dvfsmodel.profiles import shapes
from dvfsmodel.profiles.names import is_from_cccl
from dvfsmodel.profiles.profile import Dim3

# A number, its text as typed on the command line ("@file.npy" included), a .npy file, or a buffer's contents.
ArgumentValue = int | float | str | Path | NDArray[Any]


@dataclass(frozen=True, kw_only=True)
class LaunchRequest:
    """A source file and as much of a launch as the user gave. Parameters go by name or by position from 0."""

    path: Path
    kernel: str | tuple[str, ...] | None = None  # None: every kernel in the file
    grid: Dim3 | None = None
    block: Dim3 | None = None
    shared_bytes: int | None = None  # dynamic
    args: Mapping[Any, ArgumentValue] = field(default_factory=dict)
    buffer_bytes: Mapping[str | int, int] = field(default_factory=dict)
    defines: tuple[str, ...] = ()
    include_dirs: tuple[Path, ...] = ()
    label: str | None = None  # what to call the result, if not by the kernel's name
    synthetic: bool = False
    newest_cuda: int | None = None  # the newest major version whose machine code the driver at hand loads
    runs_main: bool = True  # take the launches from the file's `main`, if it has one
    main_args: tuple[str, ...] = ()
    among_others: bool = False  # the kernels and parameters that it names may be those of another input

    @property
    def kernels(self) -> tuple[str, ...]:
        return (self.kernel,) if isinstance(self.kernel, str) else self.kernel or ()


@dataclass(frozen=True, kw_only=True)
class Kernel:
    """One entry of a compiled file."""

    name: str  # as in the source, without the parameter list
    entry: str  # mangled
    ptx: str  # the whole module
    cubin: Path | None  # machine code, where the compiler can build for the card
    registers: int
    static_shared_bytes: int
    local_bytes: int  # stack and spills, per thread

    @property
    def is_of_library(self) -> bool:
        """Including Thrust's or CUB's headers can bring it along, and only their host code can launch it."""
        return is_from_cccl(self.name)


@dataclass(frozen=True, kw_only=True)
class Buffer:
    """Device memory behind a pointer. Without contents it holds `seeded_values`."""

    name: str
    dtype: np.dtype[Any]
    seed: int
    contents: NDArray[Any] | None = None
    size_bytes: int | None = None  # None: as large as the addresses that the kernel uses
    is_stale: bool = False  # an earlier kernel may have changed the contents, so they are a guess
    displacing_bytes: int = 0  # of other launches' buffers, that went through L2 since this one did
    buffers: Mapping[int, "Buffer"] = field(default_factory=dict)  # those it points to, as in an Argument


@dataclass(frozen=True, kw_only=True)
class Argument:
    """One parameter's bytes. A pointer has one buffer at offset 0; a struct may hold several.

    In a pointer's place, the bytes say how far into its buffer it points. Buffers of one name are one.
    """

    name: str
    data: bytes
    buffers: Mapping[int, Buffer] = field(default_factory=dict)  # by the offset where its address belongs
    textures: tuple[int, ...] = ()  # the offsets of texture and surface handles, which hold made-up numbers


@dataclass(frozen=True, kw_only=True)
class Launch:
    name: str
    kernel: Kernel
    grid: Dim3
    block: Dim3
    cluster: Dim3 | None = None  # where host code gives its size, and not the kernel's own attribute
    shared_bytes: int  # dynamic
    arguments: tuple[Argument, ...]
    # What to put in `__constant__` and `__device__` variables before the launch, by their names in the PTX.
    variables: Mapping[str, Argument] = field(default_factory=dict)
    assumptions: tuple[str, ...] = ()  # each names the flag that overrides it
    synthetic: bool = False
    file: str | None = None
    launch_from: str = "flags"  # or "main" or "assumed": the weakest of what it rests on
    count: int = 1  # how many of the program's launches it stands for
    count_is_unknown: bool = False
    has_workspace: bool = False  # with what other blocks would put there, so it is only for the interpreter
    left_out: str | None = None  # the GPU work of its program that has no launch

    @property
    def block_shared_bytes(self) -> int:
        return self.kernel.static_shared_bytes + self.shared_bytes


def dim3(value: Any, what: str) -> Dim3 | None:
    """A grid or a block from 256, (16, 16) or "16,16". `what` names it in the message."""
    if value is None:
        return None
    text = ",".join(map(str, value)) if isinstance(value, tuple | list | np.ndarray) else str(value)
    if not (shape := shapes.dim3(text)):
        raise DvfsError(
            f"The {what} must be one to three positive whole numbers, as in 16,16, not {value!r}."
        )
    return shape
