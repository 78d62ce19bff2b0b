"""`stablehlo.dynamic_rng_bit_generator`."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from stablehlo_ext._bindings import ir, stablehlo
from stablehlo_ext.attributes.literals import constant_integers
from stablehlo_ext.core.operations import ValueLike, as_value
from stablehlo_ext.core.rollback import transaction
from stablehlo_ext.declarations.fields import Operand, Result, constraint
from stablehlo_ext.declarations.pseudo_op import PseudoOpAdaptor
from stablehlo_ext.dynamic.builders import Sizes, checked_call, inferred_type, sizes_value
from stablehlo_ext.dynamic.random_bits import random_bits
from stablehlo_ext.tensor.indexing import elements_of, sizes_for
from stablehlo_ext.tensor.tensor import Tensor
from stablehlo_ext.types.dims import common_shape, compatible, element_type, shape
from stablehlo_ext.types.dtypes import as_element_type, ir_type_to_dtype
from stablehlo_ext.types.kinds import FLOAT, INTEGER, UI64, TensorOf

# The sizes of state that each algorithm takes. DEFAULT leaves it to the implementation.
_STATE_SIZES = {"DEFAULT": [None], "THREE_FRY": [2], "PHILOX": [2, 3]}


class DynamicRngBitGeneratorOpAdaptor(PseudoOpAdaptor):
    """Random bits in the shape `output_shape`, and the generator's next state.

    ```mlir
    %state, %output = stablehlo.custom_call @stablehlo.dynamic_rng_bit_generator(%seed, %shape)
        {rng_algorithm = #stablehlo<rng_algorithm THREE_FRY>}
        : (tensor<2xui64>, tensor<1xi32>) -> (tensor<2xui64>, tensor<?xui32>)
    ```
    """

    target = "stablehlo.dynamic_rng_bit_generator"
    allowed_attributes = ("rng_algorithm",)

    initial_state = Operand("I2", TensorOf(UI64, rank=1))
    output_shape = Operand("I3", TensorOf(INTEGER, rank=1), is_size=True)
    output_state = Result("O1", TensorOf(UI64, rank=1))
    output = Result("O2", TensorOf(INTEGER | FLOAT))

    @property
    def rng_algorithm(self) -> str:
        """`DEFAULT`, `THREE_FRY` or `PHILOX`."""
        algorithm = self._algorithm()
        if algorithm is None:
            raise ValueError("rng_algorithm is missing, or is not a #stablehlo<rng_algorithm>")
        return algorithm

    def _algorithm(self) -> str | None:
        attribute = self._attribute("rng_algorithm")
        try:
            return None if attribute is None else str(stablehlo.RngAlgorithmAttr(attribute).value)
        except ValueError:
            return None

    @constraint("I1", "rng_algorithm to be the enum DEFAULT, THREE_FRY or PHILOX")
    def _has_algorithm(self) -> bool:
        return self._algorithm() is not None

    @constraint("C1", "type(output_state) = type(initial_state)")
    def _same_state(self) -> bool:
        return compatible(shape(self.initial_state), self._result_dims(self.output_state))

    @constraint(
        "C2", "size(initial_state) to fit rng_algorithm: 2 for THREE_FRY, 2 or 3 for PHILOX"
    )
    def _state_size(self) -> bool:
        given = shape(self.initial_state)
        returned = (
            self._result_dims(self.output_state) if self._is_valid_field("output_state") else None
        )
        state = common_shape((given, returned)) or given
        sizes: Any = _STATE_SIZES[self._algorithm() or "DEFAULT"]
        return any(compatible(state, (size,)) for size in sizes)

    @constraint("C3", "shape(output) = output_shape")
    def _output_shape(self) -> bool:
        dims, sizes = self._result_dims(self.output), constant_integers(self.output_shape)
        if sizes is not None:
            return min(sizes, default=0) >= 0 and compatible(sizes, dims)
        return dims is None or compatible(shape(self.output_shape), (len(dims),))

    def decompose(self) -> list[Tensor]:
        """Emits integer arithmetic that gives the same bits as XLA."""
        dtype = ir_type_to_dtype(element_type(self.output))
        sizes = sizes_for(self.output, elements_of(self.output_shape))
        return random_bits(self.rng_algorithm, Tensor(self.initial_state), sizes, dtype)


def dynamic_rng_bit_generator(
    initial_state: ValueLike,
    output_shape: Sizes,
    dtype: Any,
    *,
    algorithm: str = "DEFAULT",
    result_types: Iterable[Any] | None = None,
    loc: ir.Location | None = None,
    ip: ir.InsertionPoint | None = None,
) -> DynamicRngBitGeneratorOpAdaptor:
    """Builds random bits whose shape is a 1-d value, or a sequence of ints and 0-d values."""
    # The bindings abort on an unknown name.
    if not isinstance(algorithm, str) or algorithm not in _STATE_SIZES:
        raise ValueError(f"algorithm must be one of {', '.join(_STATE_SIZES)}, got {algorithm!r}")
    with transaction(loc, ip) as scratch:
        state = as_value(initial_state, "initial_state", scratch.context)
        sizes, known = sizes_value(output_shape, "output_shape")
        return checked_call(
            DynamicRngBitGeneratorOpAdaptor,
            [state, sizes],
            result_types,
            [state.type, inferred_type(known, as_element_type(dtype, scratch.context))],
            extra_attributes={"rng_algorithm": stablehlo.RngAlgorithmAttr.get(algorithm)},
        )
