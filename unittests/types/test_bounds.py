import pytest
from support import T

import stablehlo_ext as sx
from stablehlo_ext import ir

pytestmark = pytest.mark.usefixtures("m")
BOUNDED = "tensor<3x?xf32, #stablehlo.bounds<?, 8>>"


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        (lambda b: b.drop_dim(0), "tensor<?xf32, #stablehlo.bounds<8>>"),
        (lambda b: b.drop_dim(1), "tensor<3xf32>"),
        (lambda b: b.insert_dim(1, None), "tensor<3x?x?xf32, #stablehlo.bounds<?, ?, 8>>"),
        (lambda b: b.with_dim(1, 5), "tensor<3x5xf32>"),
        (lambda b: b.with_dim(0, sx.Bounded(2)), "tensor<?x?xf32, #stablehlo.bounds<2, 8>>"),
        (lambda b: b.with_shape([4, None]), "tensor<4x?xf32, #stablehlo.bounds<?, 8>>"),
        (lambda b: b.with_shape([None]).with_encoding(None), "tensor<?xf32>"),
        (lambda b: b.with_encoding(None), "tensor<3x?xf32>"),
    ],
)
def test_bounds_travel_with_their_dimension(step, expected):
    assert step(sx.TypeBuilder.of(T(BOUNDED))).build() == T(expected)


def test_bounds_that_do_not_fit():
    with pytest.raises(ValueError, match="bounds.*rank 1"):
        sx.clone(T(BOUNDED), shape=[None])
    with pytest.raises(ValueError, match="Static dimension"):
        sx.TypeBuilder.of(T(BOUNDED)).with_encoding(
            ir.Attribute.parse("#stablehlo.bounds<4, ?>")
        ).build()
    with pytest.raises(ValueError, match="negative"):
        sx.TypeBuilder.tensor([None], "f4").with_encoding(
            sx.stablehlo.TypeExtensions.get([-1])
        ).build()
    with pytest.raises(ValueError, match="both bounds and"):
        sx.NamedTensorType.get([sx.Bounded(2)], "f4", "name")
    with pytest.raises(ValueError, match="size"):
        sx.Bounded(-1)
