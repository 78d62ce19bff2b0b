import numpy as np
import pytest

import stablehlo_ext as sx


@pytest.mark.parametrize(
    ("pairs", "label", "message"),
    [
        ([0, 1], "I2", "rank 2, got rank 1"),
        ([[0, 1, 2]], "C1", r"shape \(N, 2\), got \(1, 3\)"),
        ([[3, 1], [0, 0], [3, 2]], "C2", "duplicate source 3, in pairs 0 and 2"),
        ([[0, 1], [2, 1]], "C3", "duplicate target 1, in pairs 0 and 1"),
        ([[0, 1], [1, -4]], "C4", "negative id -4, in pair 1"),
    ],
)
def test_each_fault_names_its_offender(m, pairs, label, message):
    for form in (pairs, np.int32(pairs), sx.dense(pairs)):
        with pytest.raises(sx.VerificationError, match=message) as raised:
            sx.verify_source_target_pairs(form)
        assert [d.label for d in raised.value.diagnostics] == [label]


def test_valid_pairs_need_no_context():
    for pairs in ([], [(0, 1), (1, 0), (2, 2)], np.zeros((0, 2))):
        assert sx.verify_source_target_pairs(pairs) is None
    with pytest.raises(TypeError, match="integers"):
        sx.verify_source_target_pairs([[0.5, 1]])
