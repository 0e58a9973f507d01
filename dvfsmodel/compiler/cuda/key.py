"""A build's key in the cache. It stands apart, as an answer from the cache needs no compiler imported."""

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.compiler import cache
from dvfsmodel.compiler.cuda import toolchain
from dvfsmodel.compiler.cuda.frontend import main_file
from dvfsmodel.compiler.launch import LaunchRequest


def compile_key(request: LaunchRequest, gpu: Gpu) -> str:
    """Everything that the build depends on, the contents of files aside."""
    return cache.make_key(
        cache.code_version("compiler"),
        toolchain.fingerprint(),
        gpu.compute_capability,
        request.newest_cuda,
        request.runs_main,
        main_file(request),
        [folder.absolute() for folder in request.include_dirs],
    )
