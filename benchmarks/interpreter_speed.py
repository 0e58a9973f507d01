"""CPU seconds of the interpreter alone: on real kernels, matrix products and very long kernels.

Run: python benchmarks/kernels/make_inputs.py; python benchmarks/interpreter_speed.py
"""

import gc
import resource
import statistics
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from dvfsmodel.catalogue.lookup import get_gpu
from dvfsmodel.cli.main import GC_THRESHOLD
from dvfsmodel.compiler.assume.launch import complete_launch
from dvfsmodel.compiler.assume.reading import read_kernel
from dvfsmodel.compiler.cuda.module import Compiled
from dvfsmodel.compiler.launch import Kernel, Launch, LaunchRequest
from dvfsmodel.compiler.manifest import read_manifest
from dvfsmodel.compiler.prepare import prepare_launches
from dvfsmodel.emulator.emulate import emulate
from dvfsmodel.emulator.survey import Survey

GPU = get_gpu("h100")
REQUESTS = {request.label: request for request in read_manifest(Path(__file__).parent / "kernels")}
MATMUL_TARGET_S = 4
LONG_STATEMENTS, LONG_TARGET_S = 10_000, 10
LONG_PTX = """.visible .entry k(.param .u64 a, .param .u32 n) {
.reg .pred %p<20000>; .reg .b32 %r<9>; .reg .f32 %f<20000>; .reg .b64 %rd<9>;
ld.param.u64 %rd1, [a]; ld.param.u32 %r1, [n]; mov.u32 %r2, %ctaid.x; mov.u32 %r3, %ntid.x;
mov.u32 %r4, %tid.x; mad.lo.s32 %r5, %r2, %r3, %r4; setp.ge.s32 %p1, %r5, %r1; @%p1 bra END;
mul.wide.s32 %rd2, %r5, 4; add.s64 %rd3, %rd1, %rd2; ld.global.f32 %f1, [%rd3];
BODY
st.global.f32 [%rd3], %f2;
END: ret; }"""
LOAD = "ld.global.f32 %f{j}, [%rd3+{offset}]; fma.rn.f32 %f2, %f2, %f{j}, %f1; "
STATEMENTS = {
    "of arithmetic": "fma.rn.f32 %f2, %f2, %f1, {limit}; ",
    "with a load": LOAD,
    "with a branch and a load": "setp.gt.f32 %p{j}, %f1, {limit}; @%p{j} bra L{j}; " + LOAD + "L{j}:",
}


def seconds(work: Callable[..., object], *arguments: object) -> float:
    started = time.process_time()
    work(*arguments)
    return time.process_time() - started


def resized(request: LaunchRequest, n: int) -> Launch:
    x, y, _ = (size * n // request.args["n"] for size in request.grid)
    return prepare_launches(replace(request, grid=(x, y, 1), args={"n": n}, buffer_bytes={}), GPU)[0]


def long_kernel(statement: str) -> None:
    """From PTX to counts, the assumed launch included. The compilers' time is not ours to tune."""
    body = "\n".join(
        statement.format(j=j, offset=4 * j, limit=j % 97 / 100) for j in range(9, LONG_STATEMENTS + 9)
    )
    ptx = LONG_PTX.replace("BODY", body.replace("; ", ";\n"))
    kernel = Kernel(
        name="k", entry="k", ptx=ptx, cubin=None, registers=32, static_shared_bytes=0, local_bytes=0
    )
    reading = read_kernel(Compiled(kernels=[kernel], sources={}), kernel, GPU)
    emulate(complete_launch(reading, LaunchRequest(path=Path("k.ptx")), GPU), GPU)


def main() -> None:
    gc.set_threshold(GC_THRESHOLD)  # as the command does
    times = {name: seconds(emulate, prepare_launches(each, GPU)[0], GPU) for name, each in REQUESTS.items()}
    slowest = max(times, key=times.get)
    print(f"{len(times)} real kernels: median {statistics.median(times.values()):.2f} s,", end=" ")
    print(f"slowest {times[slowest]:.2f} s ({slowest})")
    print(f"{'':24}{'4096³':>8}{'target':>8}{'256³':>8}{'256³ unsampled':>16}")
    for name in "matmul_naive", "matmul_tiled", "matmul_register_tiled":
        large, small = (resized(REQUESTS[name], n) for n in (4096, 256))
        sampled = f"{seconds(emulate, large, GPU):8.2f}{MATMUL_TARGET_S:8}{seconds(emulate, small, GPU):8.2f}"
        print(f"{name:24}{sampled}{seconds(Survey(small, GPU).exact_run):16.2f}")
    for name, statement in STATEMENTS.items():
        long_s = seconds(long_kernel, statement)
        print(f"{LONG_STATEMENTS:,} statements {name}: {long_s:.1f} s (target {LONG_TARGET_S})")
    print(f"peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")


if __name__ == "__main__":
    main()
