"""A declared kernel as a JAX function. Each of its primitive's rules is in a file of its own."""

from __future__ import annotations

import functools
import inspect
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from stablehlo_ext import _bindings
from stablehlo_ext.core import arguments
from stablehlo_ext.declarations.call import DeclaredCall
from stablehlo_ext.declarations.inference import bind_arguments
from stablehlo_ext.declarations.kernel import Kernel, signature_for
from stablehlo_ext.declarations.registry import Kernels, as_declarations
from stablehlo_ext.declarations.schema import Schema, members_of
from stablehlo_ext.declarations.targets import GPU_PLATFORMS, platforms_of, targets_of
from stablehlo_ext.jax.avals import is_symbolic, shape_of
from stablehlo_ext.jax.batching import batch
from stablehlo_ext.jax.call_lowering import lower
from stablehlo_ext.jax.calls import Call
from stablehlo_ext.jax.derivatives import jvp_rule, transpose_rule
from stablehlo_ext.jax.effects import effects_of
from stablehlo_ext.jax.sharding import bind, independent_sizes, result_avals
from stablehlo_ext.types.hlo_shapes import TokenShape


def primitive(
    kernel: type[Kernel], platforms: Iterable[str] | None = None, *, kernels: Kernels = ()
) -> Callable[..., Any]:
    """Returns a JAX function that calls `kernel`. It takes arrays as `kernel.build` takes values.

    The function makes the real call on `platforms`, by default all that the target is for, and runs
    the decomposition elsewhere. `kernels` declares the calls that the decomposition builds. The
    function returns one array if the kernel has one result, and otherwise a tuple. It leaves out
    residuals and scratch.
    """
    return kernel_function(kernel, platforms, kernels).function


def kernel_function(kernel: Any, platforms: Any = None, kernels: Kernels = ()) -> KernelFunction:
    """Checks the arguments of `primitive`, and returns the one `KernelFunction` for them."""
    if not (isinstance(kernel, type) and issubclass(kernel, Kernel)):
        raise arguments.wrong_type("kernel", "a subclass of Kernel", kernel)
    if kernel._schema.callees:
        raise ValueError(f"kernel: {kernel.__name__} calls a function, which JAX cannot pass to it")
    if platforms is not None:
        names = arguments.sequence(platforms, "platforms")
        platforms = tuple(arguments.symbol_name(name, "platforms") for name in names)
    key: Any = kernel, platforms, tuple(as_declarations(kernels, "kernels"))
    return _cached_function(*key)


class KernelFunction:
    """The primitive of one kernel on some platforms, and the Python function that binds it."""

    def __init__(
        self,
        kernel: type[Kernel],
        platforms: tuple[str, ...] | None,
        kernels: tuple[type[DeclaredCall], ...],
    ) -> None:
        self.kernel, self.kernels, self.signature = kernel, kernels, signature_for(kernel)
        self.primitive = _make_primitive(kernel)
        self.platforms = _register_lowerings(self.primitive, kernel, platforms)
        self.function = self._make_function()

    def prepare(
        self, operands: Sequence[Any], keywords: Mapping[str, Any]
    ) -> tuple[Call, list[Any]]:
        """Checks a caller's arguments. Returns the primitive's parameter and its operands."""
        jax, schema, keywords = _bindings.jax(), self.kernel._schema, dict(keywords)
        result_types = _as_result_types(keywords.pop("result_types", None))
        for field in (*schema.caller_attrs, *schema.caller_sizes):
            if isinstance(keywords.get(field.name), jax.core.Tracer):
                noun = "an attribute" if field in schema.attrs else "a size"
                raise TypeError(f"{field.name} is {noun}, so it must be static; it is being traced")
        given = bind_arguments(schema, self.signature, operands, keywords)
        values = {attr.name: given[attr.name] for attr in schema.caller_attrs}
        values |= {s.name: _as_size(schema, s.name, given[s.name]) for s in schema.caller_sizes}
        call = Call(self.primitive, self.kernel, self.platforms, self.kernels, values, result_types)
        # A pattern describes a buffer, so a PRNG key is passed to it as its integers.
        return call, [
            _bindings.as_jax_operand(_bindings.physical(x) if field.pattern else x)
            for field, x in members_of(schema.operands, given)
        ]

    def _make_function(self) -> Callable[..., Any]:
        returned = self.kernel._schema.returned
        is_single = len(returned) == 1 and not returned[0].is_variadic

        def function(*operands: Any, **keywords: Any) -> Any:
            results = bind(*self.prepare(operands, keywords))
            return results[0] if is_single else tuple(results)

        function.__name__ = function.__qualname__ = self.primitive.name
        function.__doc__ = self.kernel.__doc__
        parameters = list(self.signature.parameters.values())
        if _may_need_result_types(self.kernel._schema):
            keyword_only = inspect.Parameter.KEYWORD_ONLY
            parameters.append(inspect.Parameter("result_types", keyword_only, default=None))
        vars(function)["__signature__"] = inspect.Signature(parameters)
        return function


# JAX keeps each primitive for good, and compiles again for a new one.
_cached_function = functools.cache(KernelFunction)


@functools.cache
def _hide_own_frames() -> None:
    """Makes JAX locate a call at the user's line, and not inside this folder."""
    _bindings.jax("extend.source_info_util").register_exclusion(os.path.dirname(__file__))


def _make_primitive(kernel: type[Kernel]) -> Any:
    jax, ad = _bindings.jax(), _bindings.jax("interpreters.ad")
    made = _bindings.jax("extend.core").Primitive(next(iter(targets_of(kernel))))
    made.multiple_results = True
    _hide_own_frames()
    effects = effects_of(kernel)
    jitted = jax.jit(lambda *arrays, call: made.bind(*arrays, call=call), static_argnames="call")

    def run_eagerly(*arrays: Any, call: Call) -> Any:
        with jax.disable_jit(False):
            return jitted(*arrays, call=call)

    def abstract_eval(*avals: Any, call: Call) -> tuple[list[Any], Any]:
        return result_avals(call, avals), effects

    made.def_impl(run_eagerly)
    made.def_effectful_abstract_eval(abstract_eval)
    _bindings.jax("interpreters.batching").primitive_batchers[made] = batch
    ad.primitive_jvps[made], ad.primitive_transposes[made] = jvp_rule, transpose_rule
    if independent_sizes(kernel._schema):
        _bindings.lower_with_devices(made)
    return made


def _register_lowerings(
    made: Any, kernel: type[Kernel], requested: tuple[str, ...] | None
) -> tuple[str, ...] | None:
    """Registers a rule for each platform that makes the real call, and returns those platforms."""
    register, declared = _bindings.jax("interpreters.mlir").register_lowering, platforms_of(kernel)
    register(made, functools.partial(lower, platform=None))
    if (names := declared if requested is None else requested) is None:
        return None
    expanded = dict.fromkeys(
        p for name in names for p in (GPU_PLATFORMS if name == "gpu" else [name])
    )
    platforms = tuple(p for p in expanded if targets_of(kernel, p))
    for platform in expanded:
        # Each platform gets its own function object, because JAX merges those that share one.
        rule = functools.partial(lower, platform=platform if platform in platforms else None)
        try:
            register(made, rule, platform=platform)
        except NotImplementedError:
            if platform not in (declared or ()):  # A declared one's plugin may not be installed.
                raise ValueError(f"platforms: JAX knows no platform {platform!r}") from None
    return platforms


def _as_size(schema: Schema, name: str, size: Any) -> Any:
    def checked(part: Any) -> Any:
        return part if is_symbolic(part) else arguments.integer(part, name, minimum=0)

    if name in schema.stars:
        return tuple(map(checked, arguments.sequence(size, name)))
    return checked(size)


def _as_result_types(result_types: Any) -> tuple[Any, ...] | None:
    def checked(entry: Any, name: str) -> Any:
        jax = _bindings.jax()
        if entry is None:
            return None
        if isinstance(entry, TokenShape) or _bindings.is_jax_token(entry):
            return _bindings.token_aval()
        if shape_of(entry) is None or not hasattr(entry, "dtype"):
            raise arguments.wrong_type(name, "None, a token, or have a shape and a dtype", entry)
        return jax.ShapeDtypeStruct(entry.shape, entry.dtype)

    if result_types is None:
        return None
    entries = enumerate(arguments.sequence(result_types, "result_types"))
    return tuple(checked(entry, f"result_types[{i}]") for i, entry in entries)


def _may_need_result_types(schema: Schema) -> bool:
    known = {name for field in schema.operands if field.pattern for name in field.pattern.binds}
    known |= {field.pattern.element for field in schema.operands if field.pattern}
    known |= {field.name for field in (*schema.attrs, *schema.sizes)}
    has_group = any(field.is_variadic for field in schema.operands)
    for field in schema.outputs:
        if field.aliases is not None:
            continue
        if field.pattern is None or (field.is_variadic and not has_group):
            return True
        if not known >= {*field.pattern.names, *({field.pattern.element} & schema.elements.keys())}:
            return True
    return False
