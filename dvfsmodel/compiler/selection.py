"""Which kernels of a file a request means."""

from dataclasses import replace

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.compiler.cuda.diagnostics import CompileError
from dvfsmodel.compiler.cuda.frontend import names_an_instance
from dvfsmodel.compiler.cuda.module import Compiled, compile_file
from dvfsmodel.compiler.launch import Kernel, LaunchRequest
from dvfsmodel.compiler.remedies import instance_remedy, remedies
from dvfsmodel.errors import DvfsError
from dvfsmodel.profiles.names import is_called, listed


def select_kernels(request: LaunchRequest, gpu: Gpu) -> tuple[Compiled, list[Kernel]]:
    """No kernel is an error, unless the names may be those of another input."""
    compiled = _compile(request, gpu)
    own = [kernel for kernel in compiled.kernels if not kernel.is_of_library]
    if not request.kernels:
        if not (kernels := compiled.kernels if compiled.has_main and request.runs_main else own):
            raise no_kernel(request, gpu, compiled)
        return compiled, kernels
    kernels = []
    for name in request.kernels:
        named = _called(compiled.kernels, compiled.wanted_entries.get(name, name))
        if not named and (_uses(compiled, name) or not request.among_others):
            raise no_kernel(request, gpu, compiled, name)
        kernels += [kernel for kernel in named if kernel not in kernels]
    return compiled, kernels


def _compile(request: LaunchRequest, gpu: Gpu) -> Compiled:
    try:
        return compile_file(request, gpu)
    except CompileError as error:
        failure = error
    if not any(map(names_an_instance, request.kernels)):
        raise DvfsError("\n".join([str(failure), *remedies(failure, request, gpu)])) from failure
    plain = _compile(replace(request, kernel=None), gpu)  # the fault is in a name, if this compiles
    uses = {
        name: uses[0]
        for name in filter(names_an_instance, request.kernels)
        if not _called(plain.kernels, name) and (uses := _uses(plain, name.partition("<")[0]))
    }
    if not uses:
        return plain
    if len(uses) < len(request.kernels):
        return _compile(replace(request, kernel=tuple(uses)), gpu)
    names = " or ".join(f"'{name}'" for name in uses)
    raise DvfsError(f"--kernel {names} does not fit {listed([*uses.values()])}. {failure}") from failure


def no_kernel(request: LaunchRequest, gpu: Gpu, compiled: Compiled, wanted: str | None = None) -> DvfsError:
    own = [kernel for kernel in compiled.kernels if not kernel.is_of_library]
    own = [kernel for kernel in own if wanted or kernel.entry not in compiled.borrowed]
    unused = unused_templates(compiled)
    if unused := [use for use in unused if not wanted or use in _uses(compiled, wanted)]:
        return DvfsError(
            f"{request.path} never instantiates {listed(unused)}. {instance_remedy(unused[0], request, gpu)}"
        )
    if names := [kernel.name for kernel in own] + [
        use.partition("<")[0] for use in unused_templates(compiled)
    ]:
        return DvfsError(
            f"{request.path} has no kernel {wanted}. Pass --kernel with one of: {listed(names)}."
        )
    if compiled.host_error and not compiled.missing_headers:
        return DvfsError(
            f"{request.path} has no kernel that compiles. Mend this first:\n{compiled.host_error}"
        )
    missing = compiled.missing_headers and f", or -I with the folder of {listed(compiled.missing_headers)}"
    whole = " To measure what it launches elsewhere, build it and pass it after --." * compiled.has_main
    return DvfsError(
        f"{request.path} has no kernel. Pass a file with a __global__ function, "
        f"-D for any macro that hides one{missing or ''}.{whole}"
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
