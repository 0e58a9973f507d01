"""How well repeated timings fix their mean."""

# A series in one over the degrees of freedom, within 1%. Importing SciPy takes longer than timing a kernel.
_SERIES = (1.96, 2.372, 2.822, 2.556, 1.59, 1.4)


def student_t(freedom: int) -> float:
    """The 97.5% quantile."""
    return sum(factor / freedom**power for power, factor in enumerate(_SERIES))
