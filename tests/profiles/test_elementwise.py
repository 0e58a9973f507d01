from itertools import product

import numpy as np
import pytest

from dvfsmodel.profiles import elementwise

VALUES = np.array([np.nan, -np.inf, -1.5, 0, 2, np.inf])
ARGUMENTS = {"isnan": 1, "minimum": 2, "maximum": 2, "fmin": 2, "fmax": 2, "hypot": 2, "clip": 3, "where": 3}


@pytest.mark.parametrize("name", ARGUMENTS)
def test_scalars_and_arrays_get_what_numpy_gives(name):
    ours, numpys = getattr(elementwise, name), getattr(np, name)
    cases = list(product(VALUES, repeat=ARGUMENTS[name]))
    expected = numpys(*np.transpose(cases))
    np.testing.assert_array_equal(ours(*np.transpose(cases)), expected)
    np.testing.assert_array_equal([ours(*case) for case in cases], expected)
    assert {type(ours(*case)) for case in cases} == {expected.dtype.type}
