"""Launches made by hand from PTX, and from the kernels in kernels.cu."""

from pathlib import Path

import numpy as np

from dvfsmodel.catalogue.lookup import get_gpu
from dvfsmodel.compiler.launch import Argument, Buffer, Kernel, Launch, LaunchRequest, dim3
from dvfsmodel.compiler.prepare import prepare_launches
from dvfsmodel.emulator.counts import counted
from dvfsmodel.emulator.survey import Survey

H100 = get_gpu("h100")
KERNELS = Path(__file__).with_name("kernels.cu")


def module(body):
    """A kernel of one pointer, which is in %base, with each thread's index in %tid_x and in %index."""
    return f"""
.version 8.0
.target sm_90
.address_size 64
.visible .entry k(.param .u64 data) {{
.reg .pred %p<9>; .reg .b16 %h<9>; .reg .b32 %r<40>; .reg .b64 %rd<9>;
.reg .b32 %tid_x; .reg .b64 %base, %index;
.shared .align 16 .b8 tile[16384];
ld.param.u64 %base, [data];
mov.u32 %tid_x, %tid.x;
cvt.u64.u32 %index, %tid_x;
{body}
ret;
}}"""


def ptx_launch(ptx, threads=32, contents=None):
    buffer = Buffer(
        name="data", dtype=np.dtype("f4") if contents is None else contents.dtype, seed=0, contents=contents
    )
    return Launch(
        name="k",
        kernel=Kernel(
            name="k", entry="k", ptx=ptx, cubin=None, registers=32, static_shared_bytes=0, local_bytes=0
        ),
        grid=(1, 1, 1),
        block=(threads, 1, 1),
        shared_bytes=0,
        arguments=(Argument(name="data", data=bytes(8), buffers={0: buffer}),),
    )


def cuda_launch(kernel, grid, block, path=KERNELS, **args):
    request = LaunchRequest(
        path=path, kernel=kernel, grid=dim3(grid, "grid"), block=dim3(block, "block"), args=args
    )
    [launch] = prepare_launches(request, H100)
    return launch


def exact_profile(launch):
    survey = Survey(launch, H100)
    return counted(survey.exact_run(), survey.sass, launch, H100)


def result(launch, name, dtype, count):
    """What a buffer holds after every thread has run."""
    regions = Survey(launch, H100).exact_run().state.layout.space.regions
    [region] = [each for each in regions if each.kind == "buffer" and each.buffer.name == name]
    size = np.dtype(dtype).itemsize
    return region.read(np.arange(count) * size, size).view(dtype)


def computed(statement, dtype, *operands):
    """One statement's result `D` for operands `A`, `B` and `C`, which hold an element a thread."""
    prefix, threads = {2: "%h", 4: "%r", 8: "%rd"}, len(operands[0])
    memory = np.zeros((len(operands) + 1, threads), np.uint64)
    lines = ["mad.lo.u64 %base, %index, 8, %base;"]
    for row, (name, values) in enumerate(zip("ABC", operands, strict=False), 1):
        memory[row] = values.view(f"u{values.itemsize}")
        lines.append(
            f"ld.global.b{8 * values.itemsize} {prefix[values.itemsize]}{row}, [%base+{8 * row * threads}];"
        )
        statement = statement.replace(name, f"{prefix[values.itemsize]}{row}")
    size = np.dtype(dtype).itemsize
    lines += [
        statement.replace("D", f"{prefix[size]}0") + ";",
        f"st.global.b{8 * size} [%base], {prefix[size]}0;",
    ]
    launch = ptx_launch(module("\n".join(lines)), threads, memory.ravel())
    return result(launch, "data", np.uint64, threads).astype(f"u{size}").view(dtype)
