"""From requests to launches that are ready to run, each with an identity that a later run can recognise."""

import hashlib
import re
from collections.abc import Iterator, Sequence

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.compiler.cache import code_version
from dvfsmodel.compiler.cuda.toolchain import fingerprint
from dvfsmodel.compiler.launch import Launch, LaunchRequest
from dvfsmodel.compiler.prepare import prepare_launches
from dvfsmodel.device.children import in_parallel
from dvfsmodel.device.launches import buffers, runnable
from dvfsmodel.device.local import LocalGpu, newest_cuda
from dvfsmodel.device.options import Cache
from dvfsmodel.errors import DvfsError
from dvfsmodel.profiles.names import is_called

# It names files and lines, so that moving a file or adding a comment would make every launch a new one.
_LINE_INFORMATION = re.compile(r"^\s*\.(?:loc|file)\s.*\n|^\s*\.section\s+\.debug_str[^}]*}", re.MULTILINE)

Outcome = Launch | tuple[str, str]  # or a name, and why it cannot run


def prepare_all(requests: Sequence[LaunchRequest], local: LocalGpu) -> Iterator[list[Outcome]]:
    """What each request comes to, in order."""
    return in_parallel(_prepare, requests, local.gpu, newest_cuda(local))


def check_all_found(requests: Sequence[LaunchRequest], found: Sequence[str]) -> None:
    """Among several files, each may lack a kernel that --kernel names, but not all of them."""
    for wanted in dict.fromkeys(name for each in requests if each.among_others for name in each.kernels):
        # Template arguments may be spelt through typedefs.
        if not any(is_called(name, wanted.partition("<")[0]) for name in found):
            raise DvfsError(f"None of these files has a kernel '{wanted}'. Check --kernel.")


def launch_id(launch: Launch, cache: Cache) -> str:
    arguments = [argument.data for argument in (*launch.arguments, *launch.variables.values())]
    shape = launch.grid, launch.block, launch.shared_bytes
    code = _LINE_INFORMATION.sub("", launch.kernel.ptx)
    parts: list[object] = [launch.name, launch.kernel.entry, code, shape, arguments, cache.value]
    for buffer in buffers(launch):
        contents = None if buffer.contents is None else hashlib.sha256(buffer.contents.tobytes()).digest()
        parts.append((buffer.seed, buffer.size_bytes, contents))
    return short_hash(repr(parts))


def build_id() -> str:
    """Where this differs, the same source and flags may give another `launch_id`."""
    return short_hash(repr([code_version("."), fingerprint()]))


def short_hash(text: str) -> str:
    """It starts with a letter, so that no spreadsheet takes it for a number."""
    return "h" + hashlib.sha256(text.encode()).hexdigest()[:12]


def _prepare(request: LaunchRequest, gpu: Gpu, cuda: int) -> list[Outcome]:
    try:
        launches = prepare_launches(request, gpu, newest_cuda=cuda)
    except DvfsError as error:
        return [(request.label or request.path.name, str(error))]
    prepared: list[Outcome] = []
    for launch in launches:
        try:
            prepared.append(runnable(launch, gpu))
        except DvfsError as error:
            prepared.append((launch.name, str(error)))
    return prepared
