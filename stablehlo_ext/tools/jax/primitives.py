"""A declared kernel as a JAX function."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from stablehlo_ext import _bindings
from stablehlo_ext._bindings import Value
from stablehlo_ext.core import arguments
from stablehlo_ext.core.context import make_ir_context, module
from stablehlo_ext.core.diagnostics import VerificationError
from stablehlo_ext.core.rollback import staged
from stablehlo_ext.ops.custom_call import custom_call
from stablehlo_ext.ops.declared import has_decomposition
from stablehlo_ext.ops.functions import function
from stablehlo_ext.ops.kernel import Kernel, bind_arguments, result_fields
from stablehlo_ext.ops.patterns import bind_sizes
from stablehlo_ext.ops.schema import deal, members_of, targets_of
from stablehlo_ext.rewrites.declared import Kernels, as_declarations, by_target, decompositions
from stablehlo_ext.rewrites.driver import settle
from stablehlo_ext.tools.jax import rules
from stablehlo_ext.tools.jax.tracing import flat_function, on_symbols
from stablehlo_ext.types.dtypes import ir_type_to_dtype


def primitive(
    kernel: type[Kernel], platforms: Iterable[str] | None = None, *, kernels: Kernels = ()
) -> Callable[..., Any]:
    """A function for `jit`, `vmap` and export, which takes arrays as `kernel.build` does values.

    It makes the real call on `platforms`, by default all, and elsewhere runs the decomposition,
    whose own calls `kernels` may declare. A `traced` decomposition gives it derivatives. It returns
    an array if the kernel declares one result, and otherwise a tuple.
    """
    if not (isinstance(kernel, type) and issubclass(kernel, Kernel)):
        raise arguments.wrong_type("kernel", "a subclass of Kernel", kernel)
    if kernel._schema.callees:
        raise ValueError(f"kernel: {kernel.__name__} calls a function, which JAX cannot pass to it")
    names = None if platforms is None else tuple(arguments.sequence(platforms, "platforms"))
    key: Any = kernel, names, tuple(as_declarations(kernels, "kernels"))
    return _function_for(*key)


@functools.cache  # JAX keeps each primitive for good, and compiles again for a new one.
def _function_for(
    kernel: type[Kernel], platforms: tuple[str, ...] | None, kernels: Kernels
) -> Callable[..., Any]:
    schema, jax = kernel._schema, _bindings.jax()
    bound = _Primitive(kernel, platforms, kernels)

    def call(*operands: Any, result_types: Iterable[Any] | None = None, **attributes: Any) -> Any:
        for attr in schema.attrs:
            if isinstance(attributes.get(attr.name), jax.core.Tracer):
                raise TypeError(
                    f"{attr.name} is an attribute, so it must be static; it is being traced"
                )
        given = bind_arguments(kernel, operands, attributes)
        arrays = [
            jax.numpy.asarray(x) for field in schema.operands for x in members_of(field, given)
        ]
        options = _Options((attr.name, given[attr.name]) for attr in schema.attrs)
        avals = None
        if result_types is not None:
            entries = arguments.sequence(result_types, "result_types")
            avals = tuple(
                None if e is None else jax.ShapeDtypeStruct(e.shape, e.dtype) for e in entries
            )
        results = bound.primitive.bind(*_bindings.vary_alike(arrays), options=options, given=avals)
        is_single = len(schema.results) == 1 and not schema.results[0].is_variadic
        return results[0] if is_single else tuple(results)

    call.__name__ = call.__qualname__ = bound.primitive.name
    call.__doc__ = kernel.__doc__
    return call


class _Options(dict[str, Any]):
    """The attributes as a parameter. They compare by their bytes, so that 0.0 is not -0.0."""

    def _key(self) -> tuple[bytes, ...]:
        return tuple(np.asarray(value).tobytes() for value in self.values())

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(self._key())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Options) and self._key() == other._key()

    def __ne__(self, other: object) -> bool:
        return not self == other


class _Primitive:
    """JAX's rules for one kernel. `options` holds the attributes, `given` the result avals."""

    def __init__(
        self, kernel: type[Kernel], platforms: Sequence[str] | None, kernels: Kernels
    ) -> None:
        self.kernel, self.schema, self.platforms, self.kernels = (
            kernel,
            kernel._schema,
            platforms,
            kernels,
        )
        self.fn = getattr(kernel.decompose, "jax_function", None)
        self.jax, mlir = _bindings.jax(), _bindings.jax("interpreters.mlir")
        primitive = self.primitive = _bindings.jax("extend.core").Primitive(
            next(iter(targets_of(kernel)))
        )
        primitive.multiple_results = True
        primitive.def_impl(self._run)
        primitive.def_effectful_abstract_eval(self._abstract_eval)
        self._jitted = self.jax.jit(
            lambda *xs, **params: primitive.bind(*xs, **params),
            static_argnames=["options", "given"],
        )
        _bindings.jax("interpreters.batching").primitive_batchers[primitive] = self._batch
        _bindings.jax("interpreters.ad").primitive_jvps[primitive] = self._jvp
        mlir.register_lowering(primitive, self._call if platforms is None else self._fall_back)
        for platform in platforms or ():
            try:
                mlir.register_lowering(
                    primitive, self._call, platform=arguments.symbol_name(platform, "platforms")
                )
            except NotImplementedError:
                raise ValueError(f"platforms: JAX knows no platform {platform!r}") from None

    def _run(self, *arrays: Any, **params: Any) -> Any:
        with self.jax.disable_jit(False):
            return self._jitted(*arrays, **params)

    def _members(self, items: Sequence[Any]) -> list[tuple[Any, Any]]:
        bound = deal(items, self.schema.operands, "operand")
        return [
            (field, item) for field in self.schema.operands for item in members_of(field, bound)
        ]

    def _result_fields(self, operands: Sequence[Any], given: Any) -> list[Any]:
        return result_fields(self.schema, deal(operands, self.schema.operands, "operand"), given)

    def _build(self, values: Sequence[Value], options: Any, types: Any, shapes: Any) -> Kernel:
        operands = deal(values, self.schema.operands, "operand")
        return self.kernel.build(**operands, **options, result_types=types, result_shapes=shapes)

    def _abstract_eval(self, *avals: Any, options: Any, given: Any) -> tuple[list[Any], Any]:
        dtypes = self._checked_dtypes(avals, options, given)
        inputs, fields = self._members(avals), self._result_fields(avals, given)
        outputs = list(zip(fields, given or [None] * len(fields), strict=True))
        shaped = [
            (f, tuple(aval.shape)) for f, aval in inputs + outputs if f.pattern and aval is not None
        ]
        sizes = bind_sizes(
            [(f.pattern, shape) for f, shape in shaped], self.schema.size_attrs(options)
        )
        for field, shape in shaped:  # In the IR, all symbolic sizes look alike.
            if field.pattern.shape(sizes, on_symbols()) != shape:
                wanted = field.pattern.explained(sizes)
                raise ValueError(
                    f"{self.primitive.name} ({field.label}): expects {wanted}, got {list(shape)}"
                )
        by_name, results = {field.name: aval for field, aval in inputs}, []
        for (field, aval), dtype in zip(outputs, dtypes, strict=True):
            if self.jax.dtypes.canonicalize_dtype(dtype) != dtype:
                raise ValueError(
                    f"{self.primitive.name} ({field.label}): {dtype} needs jax_enable_x64"
                )
            like = aval or by_name.get(field.aliases)
            shape = field.pattern.shape(sizes, on_symbols()) if like is None else like.shape
            results.append(_bindings.result_aval(shape, dtype, avals))
        return results, _side_effects() if self.kernel.effectful else frozenset()

    def _checked_dtypes(self, avals: Sequence[Any], options: Any, given: Any) -> list[Any]:
        """The results' dtypes, from building the call aside, which checks every rule."""
        dtypes = []

        def body(*values: Value) -> None:
            shapes = None
            if any(
                entry is not None and not all(isinstance(s, int) for s in entry.shape)
                for entry in given or ()
            ):
                shapes = _unknown_shapes(self._result_ranks(avals, options, given))
            for result in self._build(values, options, given, shapes).operation.results:
                dtypes.append(ir_type_to_dtype(result.type.element_type))

        with make_ir_context(), module():
            try:
                function("main", avals)(body)
            except VerificationError as error:
                raise VerificationError("\n".join(d.message for d in error.diagnostics)) from None
        return dtypes

    def _result_ranks(self, avals: Sequence[Any], options: Any, given: Any) -> list[int]:
        outputs = list(zip(self._result_fields(avals, given), given, strict=True))
        shaped = [
            (f.pattern, aval.shape)
            for f, aval in self._members(avals) + outputs
            if f.pattern and aval is not None
        ]
        sizes = bind_sizes(shaped, self.schema.size_attrs(options))
        return [
            len(f.pattern.shape(sizes, on_symbols()) if aval is None else aval.shape)
            for f, aval in outputs
        ]

    def _call(self, ctx: Any, *values: Value, options: Any, given: Any) -> list[Value]:
        call = self._build(values, options, rules.result_types(ctx), rules.result_shapes(ctx))
        if call.call_target_name.startswith("lapack_"):
            _bindings.prepare_lapack()
        return list(call.operation.results)

    def _fall_back(self, ctx: Any, *values: Value, options: Any, given: Any) -> list[Value]:
        if not has_decomposition(self.kernel):
            only = ", ".join(self.platforms or ()) or "no platform"
            raise ValueError(
                f"{self.kernel.__name__} runs on {only}, and has no decomposition for the others"
            )
        if self.fn is not None:
            # The rule's block may belong to no module yet, so JAX itself places the functions.
            lower = _bindings.jax("interpreters.mlir").lower_fun(
                self._reference(options, ctx.avals_out)
            )
            return list(lower(ctx.replace(primitive=None), *values))
        with staged() as stage:
            call = self._build(values, options, rules.result_types(ctx), rules.result_shapes(ctx))
            fallbacks = decompositions(by_target([*self.kernels, self.kernel]))
            return settle(stage, list(call.operation.results), fallbacks)

    def _reference(self, options: Any, wanted: Sequence[Any]) -> Callable[..., list[Any]]:
        """The traced decomposition, held to the `wanted` avals."""
        flat = flat_function(self.kernel, self.fn, options)

        def reference(*arrays: Any) -> list[Any]:
            results, name = flat(*arrays), f"{self.kernel.__name__}.decompose"
            if len(results) != len(wanted):
                raise ValueError(f"{name} must return {len(wanted)} values, got {len(results)}")
            for field, found, aval in zip(
                self._result_fields(arrays, wanted), results, wanted, strict=True
            ):
                if (found.shape, found.dtype) != (aval.shape, aval.dtype):
                    expected, got = (f"{x.dtype}{list(x.shape)}" for x in (aval, found))
                    raise ValueError(f"{name} must return {expected} for {field.name}, got {got}")
            return results

        return reference

    def _batch(
        self, arrays: Sequence[Any], axes: Sequence[Any], *, options: Any, given: Any
    ) -> Any:
        jnp, fields = self.jax.numpy, [field for field, _ in self._members(arrays)]
        arrays = [
            x if axis is None else jnp.moveaxis(x, axis, 0)
            for x, axis in zip(arrays, axes, strict=True)
        ]
        mapped = [i for i, axis in enumerate(axes) if axis is not None]
        size, outputs = arrays[mapped[0]].shape[0], self._result_fields(arrays, given)
        users = [f for f in fields if f.pattern and f.pattern.star == "batch"]
        if "batch" in self.schema.fields or not all(
            map(_starts_with_batch, outputs + users + [fields[i] for i in mapped])
        ):
            # The kernel cannot take the batch at once, so it is called for each entry in turn.
            def one(entries: Sequence[Any]) -> Any:
                chosen = dict(zip(mapped, entries, strict=True))
                return self.primitive.bind(
                    *[chosen.get(i, x) for i, x in enumerate(arrays)], options=options, given=given
                )

            results = self.jax.lax.map(one, [arrays[i] for i in mapped])
        else:
            for i, field in enumerate(fields):
                if i not in mapped and _starts_with_batch(field):
                    arrays[i] = jnp.broadcast_to(arrays[i], (size, *arrays[i].shape))
            given = given and tuple(
                e and self.jax.ShapeDtypeStruct((size, *e.shape), e.dtype) for e in given
            )
            results = self.primitive.bind(*arrays, options=options, given=given)
        return results, [0] * len(results)

    def _jvp(
        self, arrays: Sequence[Any], tangents: Sequence[Any], *, options: Any, given: Any
    ) -> Any:
        if self.fn is None:
            raise TypeError(
                f"{self.kernel.__name__} has no derivative: write its decomposition with traced()"
            )
        zero = _bindings.jax("interpreters.ad").Zero
        results = self.primitive.bind(*arrays, options=options, given=given)
        varied = [i for i, tangent in enumerate(tangents) if not isinstance(tangent, zero)]

        def reference(*inputs: Any) -> list[Any]:
            chosen = dict(zip(varied, inputs, strict=True))
            return self._reference(options, results)(
                *[chosen.get(i, x) for i, x in enumerate(arrays)]
            )

        return results, self.jax.jvp(
            reference, [arrays[i] for i in varied], [tangents[i] for i in varied]
        )[1]


def _starts_with_batch(field: Any) -> bool:
    """Only that name promises that its entries are independent of each other."""
    return bool(field.pattern and field.pattern.starts_with_star and field.pattern.star == "batch")


def _unknown_shapes(ranks: Sequence[int]) -> list[Value]:
    shapes = [np.zeros(rank, np.int32) for rank in ranks]
    return list(custom_call("unknown", result_types=shapes, operands=[]).results)


@functools.cache
def _side_effects() -> Any:
    """The effect that JAX gives its own FFI calls, which it has no public name for."""
    jax = _bindings.jax()
    return jax.make_jaxpr(jax.ffi.ffi_call("any", (), has_side_effect=True))().effects
