"""A grid and integer scalars that agree with each other and with those that the user gave."""

from functools import partial
from math import log2, prod

from dvfsmodel.compiler.assume.constants import Pitches
from dvfsmodel.compiler.assume.expressions import LOADED, Values
from dvfsmodel.compiler.assume.guards import Guard, find_guards, largest
from dvfsmodel.compiler.assume.memory import ONE, SharedMemory, last_thread, reach_bytes, shape_values
from dvfsmodel.compiler.assume.roles import Roles
from dvfsmodel.compiler.assume.strides import Stride
from dvfsmodel.compiler.limits import LARGEST_GRID
from dvfsmodel.profiles.profile import Dim3

STREAMING_THREADS = 1 << 24  # one float each overflows any L2
LOOPING_THREADS = 1 << 22
USUAL_INSTRUCTIONS = 1 << 37  # of all threads together: some tens of milliseconds
USUAL_BUFFER_BYTES = 1 << 29
LARGEST_BUFFER_BYTES = 1 << 33  # where an int that indexes floats overflows
USUAL_SHARED_BYTES = 48 << 10
HALO = 2

Plan = tuple[Dim3, dict[str, int]]


class Sizes:
    """`wave` is the number of blocks that the whole GPU holds at once."""

    def __init__(self, roles: Roles, shared: SharedMemory, wave: int) -> None:
        self._roles, self._shared, self._wave, self._block = roles, shared, wave, roles.block
        self._axes = roles.axes
        self._guards = find_guards(roles)
        self._guarded = {name for guard in self._guards for name in guard.sizes}

    @property
    def names(self) -> set[str]:
        """The scalars that say how much work there is."""
        return self._guarded | self._roles.loop_counts | self._roles.totals

    def assume(self, given: Values, grid: Dim3 | None, capacities: Values) -> Plan:
        """`capacities` are the bytes of the buffers that the user filled or sized."""
        planned, scalars = self._unlimited(given, grid, capacities)
        pitches = Pitches(self._roles, self._guards, self._at(planned, scalars))
        limits = pitches.largest_sizes()
        if cut := {name: most for name, most in limits.items() if name not in given and scalars[name] > most}:
            planned, scalars = self._unlimited({**given, **cut}, grid, capacities)
        sized = {guard.axis for guard in self._guards if guard.sizes}
        x, y, z = (
            side
            if grid or axis in sized
            else min(side, pitches.most_blocks(axis) or side, LARGEST_GRID[axis])
            for axis, side in enumerate(planned)
        )
        return (x, y, z), scalars

    def reaches(self, grid: Dim3, scalars: Values) -> list[int]:
        """The bytes of each buffer."""
        last, accesses = last_thread(self._roles.usage, grid, self._block, scalars), self._roles.accesses
        return [
            reach_bytes((access for access in accesses if accesses[access] == pointer), last)
            for pointer in self._roles.element_bytes
        ]

    def buffer_bytes(self, grid: Dim3, scalars: Values) -> int:
        return max(self.reaches(grid, scalars), default=0)

    def _unlimited(self, given: Values, grid: Dim3 | None, capacities: Values) -> Plan:
        # The unknowns are first chosen as if nothing were given. A given size then adds work, rather than
        # being offset by a smaller choice for another.
        threads = LOOPING_THREADS if self._roles.counted else STREAMING_THREADS
        blocks = threads // prod(self._block) if self._axes else self._wave
        start = self._start(given)
        while blocks > self._wave and not self._is_usual(*self._plan(blocks, start, {}, None)):
            blocks //= 2
        for pointer, size_bytes in capacities.items():
            blocks, given = self._filling(pointer, size_bytes, blocks, start, given)
        while (
            blocks > 1 and self.buffer_bytes(*self._plan(blocks, start, given, grid)) > LARGEST_BUFFER_BYTES
        ):
            blocks //= 2
        planned, scalars = self._plan(blocks, start, given, grid)
        sides = list(planned)
        for axis in self._axes:
            stride, values = Stride(self._roles, axis), self._at(planned, scalars)
            unknown = stride.scalars - given.keys() - self._guarded
            is_free = bool(unknown) and stride.blocks(values | dict.fromkeys(unknown, STREAMING_THREADS)) > 1
            if not grid and (is_free or self._roles.totals) and self._axes == [0]:
                sides[axis] = min(sides[axis], self._wave)
            if is_free:
                scalars |= dict.fromkeys(unknown, stride.spanning(sides[axis], unknown, values))
            elif not grid and (in_step := stride.blocks(values)) > 1:
                sides[axis] = min(sides[axis], in_step)
        return (sides[0], sides[1], sides[2]), scalars

    def _filling(
        self, pointer: str, size_bytes: int, blocks: int, start: Values, given: Values
    ) -> tuple[int, Values]:
        """The sizes, else the loop counts, else the number of blocks, that just use up a buffer."""
        accesses = [
            access
            for access, base in self._roles.accesses.items()
            if base == pointer and LOADED not in access.address.names
        ]

        def fits(blocks: int, scalars: Values) -> bool:
            grid, scalars = self._plan(blocks, start, scalars, None)
            values = last_thread(self._roles.usage, grid, self._block, scalars)
            for guard in self._leaders(scalars).values():
                values |= guard.last_with_work(values)
            return reach_bytes(accesses, values) <= size_bytes

        def fits_with(names: set[str], value: int) -> bool:
            return fits(blocks, {**given, **dict.fromkeys(names, value)})

        sizes = {name for guard in self._leaders(given).values() for name in guard.sizes} - given.keys()
        counts = self._roles.loop_counts - given.keys()
        for names in filter(None, [sizes, counts, sizes | counts]):
            if fits_with(names, 1) and not fits_with(names, 8 * size_bytes):
                return blocks, {**given, **dict.fromkeys(names, largest(partial(fits_with, names)))}
        if fits(1, given) and not fits(blocks, given):
            return largest(lambda fewer: fewer < blocks and fits(fewer, given)), given
        return blocks, given

    def _start(self, given: Values) -> dict[str, int]:
        """First values. A count or a limit may be a halo too, which must leave work and fit in a tile."""
        roles = self._roles
        halos = [
            name
            for name in set(roles.scalars) - roles.usage.used_as("divisor", "splitter") - self._guarded
            if not all(
                guard.has_work(roles.probe(HALO) | dict.fromkeys(guard.sizes, 256) | {name: 1024})
                for guard in self._guards
            )
        ]
        first = roles.first_values(STREAMING_THREADS)
        counts = [roles.loop_count() >> halvings for halvings in range(roles.loop_count().bit_length())]
        trials = [
            first | dict.fromkeys(roles.loop_counts, count) | dict.fromkeys(halos, HALO) for count in counts
        ]
        return next((trial for trial in trials if self._fits_shared(trial | dict(given))), trials[0])

    def _fits_shared(self, scalars: Values) -> bool:
        is_small = self._shared.dynamic_bytes(self._block, scalars) <= USUAL_SHARED_BYTES
        return is_small and self._shared.holds_loops(self._block, scalars)

    def _plan(self, blocks: int, start: Values, given: Values, given_grid: Dim3 | None) -> Plan:
        grid = self._spread(blocks, start)
        scalars = self._fit(grid, start, fixed=set())
        scalars |= {name: 1 << round(log2(max(scalars[name], 1))) for name in self._guarded} | dict(given)
        fixed = set(given)
        if given_grid:
            grid = given_grid
            scalars |= dict.fromkeys(self._roles.totals - fixed, prod(grid) * prod(self._block))
        else:
            leaders, values = self._leaders(given), self._at(grid, scalars)
            x, y, z = (leaders[axis].blocks(values) if axis in leaders else grid[axis] for axis in range(3))
            grid = x, y, z
            fixed |= {name for guard in leaders.values() for name in guard.sizes}
        scalars = self._fit(grid, scalars, fixed)
        return grid, scalars | self._pitches(grid, scalars, set(given))

    def _spread(self, blocks: int, scalars: Values) -> Dim3:
        """So many blocks over the axes that the kernel reads, with as many elements along each."""
        grid = [1, 1, 1]
        if len(self._axes) <= 1:
            axis = max(self._axes, default=0)
            grid[axis] = min(blocks, LARGEST_GRID[axis])
        values = self._at(ONE, scalars)
        steps = dict(enumerate(self._block)) | {
            axis: max(guard.index_at(1, values) - guard.index_at(0, values), 1)
            for axis, guard in self._leaders({}).items()
        }
        while len(self._axes) > 1 and 2 * prod(grid) <= blocks:
            grid[min(self._axes, key=lambda axis: grid[axis] * steps[axis])] *= 2
        return grid[0], grid[1], grid[2]

    def _leaders(self, given: Values) -> dict[int, Guard]:
        """The guard that sets the grid along each axis: the first with a given size, else the first."""
        ranked = sorted(
            self._guards, key=lambda guard: (given.keys().isdisjoint(guard.sizes), not guard.sizes)
        )
        return {guard.axis: guard for guard in reversed(ranked)}

    def _fit(self, grid: Dim3, scalars: Values, fixed: set[str]) -> dict[str, int]:
        """Make each size that is not fixed as large as the grid covers."""
        fitted, settled = dict(scalars), set(fixed)
        for guard in self._guards:
            free = [name for name in guard.sizes if name not in settled]
            settled.update(free)
            free = [name for name in free if name not in self._roles.loop_counts] or free
            while free:  # the factors of a product get equal powers of two, and the first takes the rest
                size = guard.largest_size(free, grid[guard.axis], self._at(grid, fitted))
                name = free.pop()
                fitted[name] = 1 << int(log2(size)) if free else size
        return fitted

    def _pitches(self, grid: Dim3, scalars: Values, given: set[str]) -> dict[str, int]:
        """A row of a matrix reaches at least to its last column."""
        roles = self._roles
        sized = given | self._guarded | roles.loop_counts | roles.totals | roles.usage.used_as("limit")
        last = last_thread(roles.usage, grid, self._block, scalars) | dict.fromkeys(roles.pitches, 0)
        pitches = {}
        for name in roles.pitches - sized:
            ways_in = {name, *(loop.counter for loop in roles.usage.loops if name in loop.steps)}
            columns = [
                reach_bytes([access], last) // roles.element_bytes[pointer]
                for access, pointer in roles.accesses.items()
                if ways_in & access.address.names
            ]
            pitches[name] = 1 << (max([1, *columns]) - 1).bit_length()
        return pitches

    def _is_usual(self, grid: Dim3, scalars: Values) -> bool:
        roles, values = self._roles, self._at(grid, scalars)
        a_thread = [
            (loop.last - loop.first) * prod(outer.trips(values) for outer in roles.nest(loop))
            for loop in roles.counted
        ]
        instructions = max(a_thread, default=1) * prod(grid) * prod(self._block)
        return instructions <= USUAL_INSTRUCTIONS and self.buffer_bytes(grid, scalars) <= USUAL_BUFFER_BYTES

    def _at(self, grid: Dim3, scalars: Values) -> dict[str, int]:
        return {**scalars, **shape_values(grid, self._block)}
