"""Tables that could be taken for something else: each is read rightly, or refused with the cause."""

import numpy as np
import pytest

from trodden import Demonstrations, InputError

COIN = {"episode": [2, 1, 3], "state": ["s"] * 3, "action": ["b", "a", "a"]}


def test_counts_multiply_weights_and_are_saved_apart(tmp_path):
    table = COIN | {"n": [3000, 7000, 0], "weight": [0.5, 2, 1]}
    Demonstrations.read(table, columns={"count": "n"}).save(tmp_path / "saved.csv")
    demos = Demonstrations.read(tmp_path / "saved.csv")
    assert demos.counts.tolist() == [7000, 3000, 0]
    assert demos.weights.tolist() == [14000, 1500, 0]
    assert demos.to_dict()["weight"].tolist() == [2, 0.5, 1]
    assert Demonstrations.join([demos.take([1]), COIN]).counts.tolist() == [3000, 1, 1, 1]


def test_counts_and_weights_are_each_optional():
    assert Demonstrations.read(COIN).counts is None
    assert "weight" not in Demonstrations.read(COIN | {"count": [3, 7, 1]}).to_dict()
    weighted = Demonstrations.read(COIN | {"count": [3, 7, 1]}, columns={"weight": "count"})
    assert weighted.counts is None
    assert np.array_equal(weighted.weights, [7, 3, 1])


@pytest.mark.parametrize(("count", "cause"), [(1.5, "not a whole number"), (-1, "below 0")])
def test_a_count_is_a_number_of_repeats(count, cause):
    with pytest.raises(InputError, match=f"row 1: count is .*{cause}"):
        Demonstrations.read(COIN | {"count": [1, count, 1]})
