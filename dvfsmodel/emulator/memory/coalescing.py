"""How the addresses of one instruction, a row for each warp, fall into sectors, lines and banks."""

from typing import NamedTuple

import numpy as np

from dvfsmodel.profiles.profile import LINE_BYTES, SECTOR_BYTES, WARP_THREADS
from dvfsmodel.ptx.formats import Array

_INACTIVE = np.iinfo(np.int64).max


class Sectors(NamedTuple):
    numbers: Array  # each warp's distinct sectors, warp after warp
    warps: Array  # whose each one is
    counts: Array  # by warp
    lines: Array  # by warp


def _distinct(units: Array, active: Array) -> tuple[Array, Array]:
    """Each row in order, and which of its entries are active and the first of their value."""
    ordered = np.where(active, units, _INACTIVE)
    ordered.sort(axis=1)
    return ordered, _changes(ordered) & (ordered != _INACTIVE)


def _changes(ordered: Array) -> Array:
    flat = ordered.ravel()
    changes = np.ones(ordered.shape, bool)
    np.not_equal(flat[1:], flat[:-1], out=changes.ravel()[1:])
    changes[:, 0] = True
    return changes


def sectors(offsets: Array, active: Array) -> Sectors:
    ordered, first = _distinct(offsets // SECTOR_BYTES, active)
    places = np.flatnonzero(first)
    numbers, warps = ordered.ravel()[places], places // WARP_THREADS
    lines = numbers // (LINE_BYTES // SECTOR_BYTES)
    new_line = np.ones(len(numbers), bool)
    new_line[1:] = (lines[1:] != lines[:-1]) | (warps[1:] != warps[:-1])
    counts = np.bincount(warps, minlength=len(active))
    return Sectors(
        numbers, warps.astype(np.int16), counts, np.bincount(warps[new_line], minlength=len(active))
    )


def distinct_addresses(offsets: Array, active: Array) -> Array:
    return np.asarray(_distinct(offsets, active)[1].sum(axis=1))


def atomic_passes(offsets: Array, active: Array) -> Array:
    """A sector is updated once for each thread that addresses its most contended word."""
    ordered, first = _distinct(offsets, active)
    starts = np.flatnonzero(first)
    repeats = np.add.reduceat((ordered != _INACTIVE).ravel(), starts, dtype=np.int64)
    sector_starts = np.flatnonzero(_changes(ordered // SECTOR_BYTES).ravel()[starts])
    passes = np.maximum.reduceat(repeats, sector_starts)
    return np.bincount(starts[sector_starts] // WARP_THREADS, passes, len(active))


def wavefronts(offsets: Array, active: Array, width: int, kind: str) -> Array:
    """Passes over the banks. Wide accesses go by half or quarter warps, or twice that if pairs load alike."""
    width = min(max(width, 4), 16)
    units, banks = offsets // width, LINE_BYTES // width
    if width == 4 or kind in ("store", "atomic"):
        return _conflicts(units, active, banks, banks, broadcasts=kind != "atomic")
    paired = _shares(units, active, 1) | _shares(units, active, 2)
    if paired.all() or not paired.any():
        return _conflicts(units, active, banks, banks * (1 + int(paired[0])), True)
    return np.where(paired, *(_conflicts(units, active, banks, banks * factor, True) for factor in (2, 1)))


def _shares(units: Array, active: Array, distance: int) -> Array:
    partner = np.arange(WARP_THREADS) ^ distance
    return np.asarray(((units == units[:, partner]) | ~(active & active[:, partner])).all(axis=1))


def _conflicts(units: Array, active: Array, banks: int, group: int, broadcasts: bool) -> Array:
    units, counted = units.reshape(-1, group), active.reshape(-1, group)
    if broadcasts:
        units, counted = _distinct(units, counted)
    cells = (units & banks - 1) * len(units) + np.arange(len(units))[:, None]
    loads = np.bincount(cells[counted], minlength=banks * len(units)).reshape(banks, -1)
    return np.asarray(loads.max(axis=0).reshape(len(active), -1).sum(axis=1))
