import numpy as np
import pytest

from tallywalk import Factor, KernelData, SpecError
from tallywalk.compiler.expressions.symbolic import FactorCall
from tallywalk.compiler.expressions.work import working
from tallywalk.compiler.grounding.plugin_factors import bind_factor


def bound(*constants):
    with working():
        return bind_factor(FactorCall("mine", Factor(lambda: ([], KernelData(*constants)), print), [], {})).data


def test_lists_of_constants_become_arrays():
    data = bound([3], [1, 2], 5)
    assert (data.ints.tolist(), data.reals.tolist(), data.scratch) == ([3], [1.0, 2.0], 5)
    assert (data.reals.dtype, bound([], []).ints.dtype) == (np.float64, np.int64)


def test_a_fraction_among_the_ints_is_refused():
    with pytest.raises(SpecError, match="mine failed"):
        bound([0.5])
