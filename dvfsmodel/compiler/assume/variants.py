"""Variants of one computation get the same sizes, so that their times can be compared."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from math import log2

from dvfsmodel.catalogue.gpu import Gpu
from dvfsmodel.compiler.assume.planning import planned_size
from dvfsmodel.compiler.assume.reading import Reading, Size, read_kernel
from dvfsmodel.compiler.cuda.module import Compiled
from dvfsmodel.compiler.flags import for_kernel
from dvfsmodel.compiler.launch import Kernel, LaunchRequest
from dvfsmodel.compiler.values import is_array
from dvfsmodel.errors import DvfsError

_MOST_UNASKED = 16  # variants that are read only for their sizes
_TELLING_INTEGERS = 3  # so many of the same names are no accident
_LEAST_BUFFER_BYTES = 1 << 23  # a variant that stays below this is no measure for the others


def with_common_sizes(
    readings: list[Reading], compiled: Compiled, request: LaunchRequest, gpu: Gpu
) -> list[Reading]:
    """Each size is the least that any variant would get by itself, whether or not `--kernel` names that one.

    Variants take the same integers and as many pointers, and their buffers grow with the same power of those.
    """

    def likeness(kernel: Kernel) -> tuple[frozenset[str], int]:
        fields = [field for each in compiled.parameters.get(kernel.entry, ()) for field in each.fields]
        named = [each for each in fields if each.is_integer] or fields
        return frozenset(field.name for field in named), sum(field.is_pointer for field in fields)

    asked = {reading.kernel.entry: reading for reading in readings}
    agreed: dict[str, Size] = {}
    is_fixed = request.grid or request.buffer_bytes or any(map(is_array, request.args.values()))
    for kind in {likeness(reading.kernel) for reading in readings if not is_fixed}:
        alike = [kernel for kernel in compiled.kernels if kind[0] and likeness(kernel) == kind]
        unasked = [kernel for kernel in alike if kernel.entry not in asked][:_MOST_UNASKED]
        by_power: dict[tuple[int, ...], dict[str, Size]] = defaultdict(dict)
        for kernel in (each for each in alike if len(alike) > 1 and (each.entry in asked or each in unasked)):
            with suppress(DvfsError):  # it is refused in its own turn
                reading = asked.get(kernel.entry) or read_kernel(compiled, kernel, gpu)
                size, power = _size_and_power(reading, for_kernel(request, reading), gpu)
                by_power[power][kernel.entry] = size
        for sizes in (sizes for sizes in by_power.values() if len(sizes) > 1):
            least = _least(list(sizes.values()))
            agreed |= {
                entry: least
                for entry, size in sizes.items()
                if size.buffer_bytes >= _LEAST_BUFFER_BYTES or not least.buffer_bytes
            }
        if len(kind[0]) >= _TELLING_INTEGERS and by_power:  # one whose loops were not followed goes along
            most = max(by_power.values(), key=len)
            if leader := next(filter(agreed.__contains__, most), None):
                agreed = dict.fromkeys((kernel.entry for kernel in alike), agreed[leader]) | agreed
    return [replace(reading, size=agreed.get(reading.kernel.entry)) for reading in readings]


def _size_and_power(reading: Reading, request: LaunchRequest, gpu: Gpu) -> tuple[Size, tuple[int, ...]]:
    size = planned_size(reading, request, gpu)
    quartered = Size({name: max(value // 4, 1) for name, value in size.scalars.items()})
    smaller = planned_size(replace(reading, size=quartered), request, gpu)
    growths = (max(more, 1) / max(less, 1) for less, more in zip(smaller.buffers, size.buffers, strict=True))
    return size, tuple(sorted(round(log2(growth) / 2) for growth in growths))


def _least(sizes: list[Size]) -> Size:
    large = [size for size in sizes if size.buffer_bytes >= _LEAST_BUFFER_BYTES]
    leading = large or sizes
    names = {name for size in leading for name in size.scalars}
    buffer_bytes = min((size.buffer_bytes for size in large), default=0)
    return Size(
        {name: min(size.scalars[name] for size in leading if name in size.scalars) for name in names},
        [buffer_bytes >> 20 << 20],
    )
