import numpy as np
import pytest

from sparkfair.meaning.numbers import Numbers


@pytest.mark.parametrize("form", ["any", "code", "measure"])
def test_many_values_are_read_as_each_is_alone(form):
    odd = [None, "", "-0", "1.10", "007", " 2 ", "1e5", "1.", ".5", "TRUE", "n/a", "-1", "9" * 17, "3\n", "é"]
    values, numbers = [*odd, *map(repr, np.random.default_rng(0).normal(size=600).tolist())], Numbers([-1], form=form)
    np.testing.assert_array_equal(numbers.read(values), [numbers.read([value])[0] for value in values])
