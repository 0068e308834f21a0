import numpy as np
import pytest

from tallywalk import Factor, KernelData, SpecError
from tallywalk.expressions.symbolic import FactorCall
from tallywalk.expressions.work import working
from tallywalk.grounding.plugin_factors import bind_factor


def bound(data):
    with working():
        return bind_factor(FactorCall("mine", Factor(lambda: ([], data), print), [], {})).data


def test_lists_of_constants_become_arrays():
    data = bound(KernelData([3], [1, 2], 5))
    assert (data.ints.tolist(), data.reals.tolist(), data.scratch) == ([3], [1.0, 2.0], 5)
    assert (data.reals.dtype, bound(KernelData([], [])).ints.dtype) == (np.float64, np.int64)


def test_a_fraction_among_the_ints_is_refused():
    with pytest.raises(SpecError, match="mine failed"):
        bound(KernelData([0.5]))
