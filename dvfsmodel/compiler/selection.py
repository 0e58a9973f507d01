"""Which kernels of a file a request means."""

from dataclasses import replace

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.compiler.cuda.frontend import names_an_instance
from dvfsmodel.compiler.cuda.module import Compiled, compile_file
from dvfsmodel.compiler.launch import Kernel, LaunchRequest
from dvfsmodel.errors import DvfsError
from dvfsmodel.profiles.names import is_called, listed

_LIBRARIES = ("cub::", "thrust::", "cuda::")  # including their headers can bring kernels along


def select_kernels(request: LaunchRequest, gpu: Gpu) -> tuple[Compiled, list[Kernel]]:
    try:
        compiled = compile_file(request, gpu)
    except DvfsError as error:
        if not names_an_instance(request.kernel):
            raise
        compiled = compile_file(
            replace(request, kernel=None), gpu
        )  # is the fault in the file or in the name?
        template = (request.kernel or "").partition("<")[0]
        if not _called(compiled.kernels, request.kernel or "") and (uses := _uses(compiled, template)):
            raise DvfsError(f"--kernel '{request.kernel}' does not fit {uses[0]}. {error}") from error
    own = [kernel for kernel in compiled.kernels if not kernel.name.startswith(_LIBRARIES)]
    if compiled.wanted_entry:
        kernels = [kernel for kernel in compiled.kernels if kernel.entry == compiled.wanted_entry]
    else:
        kernels = _called(compiled.kernels, request.kernel) if request.kernel else own
    if kernels:
        return compiled, kernels
    unused = unused_templates(compiled)
    if unused := [use for use in unused if not request.kernel or use in _uses(compiled, request.kernel)]:
        raise DvfsError(
            f"{request.path} never instantiates {listed(unused)}. "
            f"Name an instance, with its arguments in place of the parameters: --kernel '{unused[0]}'."
        )
    if names := [kernel.name for kernel in own] + unused_templates(compiled):
        raise DvfsError(
            f"{request.path} has no kernel {request.kernel}. Pass --kernel with one of: {listed(names)}."
        )
    if compiled.host_error and not compiled.missing_headers:
        raise DvfsError(
            f"{request.path} has no kernel that compiles. Mend this first:\n{compiled.host_error}"
        )
    missing = compiled.missing_headers and f", or -I with the folder of {listed(compiled.missing_headers)}"
    raise DvfsError(
        f"{request.path} has no kernel. Pass a file with a __global__ function, "
        f"-D for any macro that hides one{missing or ''}."
    )


def unused_templates(compiled: Compiled) -> list[str]:
    """The kernel templates without an instance, as in `k<typename T, int N>`."""
    return [
        name + parameters
        for name, parameters in compiled.templates.items()
        if not _called(compiled.kernels, name)
    ]


def _called(kernels: list[Kernel], wanted: str) -> list[Kernel]:
    """`k` is the kernel of just that name if there is one, else every `ns::k` and `k<...>`."""
    exact = [kernel for kernel in kernels if wanted in (kernel.entry, kernel.name)]
    return exact or [kernel for kernel in kernels if is_called(kernel.name, wanted)]


def _uses(compiled: Compiled, wanted: str) -> list[str]:
    return [name + parameters for name, parameters in compiled.templates.items() if is_called(name, wanted)]
