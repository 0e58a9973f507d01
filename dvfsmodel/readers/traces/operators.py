"""Which of PyTorch's operators launched each kernel, and how much of the operator's work that kernel did."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dvfsmodel.profiles.columns import Floats
from dvfsmodel.profiles.groups import numbered
from dvfsmodel.profiles.kinds import multiplies_matrices
from dvfsmodel.profiles.operation import Operation
from dvfsmodel.readers.traces.events import COPY, COPY_TO_HOST, GpuEvents, Work
from dvfsmodel.readers.traces.host import HostCalls, launching_calls
from dvfsmodel.readers.traces.lane import Ints
from dvfsmodel.readers.traces.shapes import operation_of

NO_CALL = -1
MOST_EARLIER_SIBLINGS = 16  # operators that one may call before it launches a kernel of its own


class OperatorCalls(NamedTuple):
    signatures: Sequence[tuple[str, bytes, bytes, bytes, bytes]]  # the arguments of `operation_of`
    start_ms: Floats
    duration_ms: Floats
    signature: Ints
    external: Ints  # the number by which a kernel names its operator
    thread: Ints


def with_operations(
    events: GpuEvents, external: Ints, operators: OperatorCalls, host: HostCalls
) -> GpuEvents:
    """Launches of one kernel become different workloads where their operators' shapes differ."""
    if not len(operators.start_ms) or not len(host.start_ms):
        return events
    calls = _operator_calls(events, external, operators, host)
    signatures, signature = np.unique(np.r_[operators.signature, NO_CALL][calls], return_inverse=True)
    found = [None if each == NO_CALL else operation_of(*operators.signatures[each]) for each in signatures]
    operations, operation = list(dict.fromkeys(found)), numbered(found)[signature]
    pairs, work = np.unique(events.work * len(operations) + operation, return_inverse=True)

    # An operator's products are shared among the kernels that multiply, by time; the others share the rest.
    multiplies = np.array([multiplies_matrices(each.name) for each in events.works])
    is_copy = np.array([each in (COPY, COPY_TO_HOST) for each in events.works])
    group = 3 * (calls + 1) + (multiplies + 2 * is_copy)[events.work]
    group_ms = np.bincount(group, events.duration_ms)[group]
    shares = np.bincount(work, events.duration_ms / np.maximum(group_ms, 1e-9)) / np.bincount(work)
    works = [
        _doing(events.works[pair // len(operations)], operations[pair % len(operations)], share)
        for pair, share in zip(pairs.tolist(), shares.tolist(), strict=True)
    ]
    return replace(events, works=works, work=work)


def _doing(work: Work, operation: Operation | None, share: float) -> Work:
    if operation is None or work in (COPY, COPY_TO_HOST):
        return work
    flops = operation.product_flops if multiplies_matrices(work.name) else None
    return work._replace(operation=operation._replace(product_flops=flops, share=share))


def _operator_calls(events: GpuEvents, external: Ints, operators: OperatorCalls, host: HostCalls) -> Ints:
    assert events.correlation is not None
    launch, is_known = launching_calls(host, events.correlation)
    # Older releases give an event no operator's number, or repeat its correlation in place of one.
    if ((external == events.correlation) | (external < 0)).all():
        calls = _enclosing(operators, host.thread[launch], host.start_ms[launch])
    else:
        order = np.argsort(operators.external)
        calls = order[operators.external.searchsorted(external, sorter=order).clip(max=len(order) - 1)]
        calls[(operators.external[calls] != external) | (external <= 0)] = NO_CALL
    # One call launches a whole graph, and its shapes are not those of the graph's kernels.
    is_graph = host.is_named("GraphLaunch")[launch]
    return np.where(is_known & ~is_graph, calls, NO_CALL)


def _enclosing(operators: OperatorCalls, thread: Ints, at_ms: Floats) -> Ints:
    """The innermost operator that the thread was in at each time."""
    keys = operators.thread + 1j * operators.start_ms  # complex numbers sort by their real part first
    order = np.argsort(keys)
    latest, calls = keys[order].searchsorted(thread + 1j * at_ms, "right") - 1, np.full(len(at_ms), NO_CALL)
    for back in range(MOST_EARLIER_SIBLINGS, -1, -1):
        call = order[np.maximum(latest - back, 0)]
        since_ms = at_ms - operators.start_ms[call]
        encloses = (
            (operators.thread[call] == thread) & (since_ms >= 0) & (since_ms <= operators.duration_ms[call])
        )
        calls[encloses] = call[encloses]
    return calls
