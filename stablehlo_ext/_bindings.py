"""The one module that names a provider, touches a private name or branches on a version."""

from __future__ import annotations

import dataclasses
import functools
import importlib
import importlib.util
import operator
import os
import sys
from collections.abc import Callable, Sequence
from types import FrameType
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

PROVIDER_VARIABLE = "STABLEHLO_EXT_BINDINGS"
_PACKAGES = {"jaxlib": "jaxlib.mlir", "mlir": "mlir"}
_INSTALL_STABLEHLO = (
    "this needs the StableHLO dialect, which the `mlir` package here lacks: run "
    f"`pip install jaxlib` and unset {PROVIDER_VARIABLE}, or install StableHLO's own wheel"
)


def _choose_provider() -> str:
    asked = os.environ.get(PROVIDER_VARIABLE)
    if asked and asked not in _PACKAGES:
        raise ImportError(f"{PROVIDER_VARIABLE} must be 'jaxlib' or 'mlir', got {asked!r}")
    for name in [asked] if asked else _PACKAGES:
        if importlib.util.find_spec(name) and importlib.util.find_spec(f"{_PACKAGES[name]}.ir"):
            return name
    if asked:
        raise ImportError(f"{PROVIDER_VARIABLE} asks for `{asked}`, which is not installed")
    raise ImportError("stablehlo_ext needs MLIR's Python bindings: run `pip install jaxlib`")


PROVIDER = _choose_provider()
# JAX sets this too, to keep XLA from logging each start, but it is read when jaxlib loads.
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "1")


def _provided(name: str) -> Any:
    return importlib.import_module(f"{_PACKAGES[PROVIDER]}.{name}")


class _MissingDialect:
    """Takes the place of the `stablehlo` module, so that the rest of the library imports."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        raise ImportError(_INSTALL_STABLEHLO)


HAS_STABLEHLO = importlib.util.find_spec(f"{_PACKAGES[PROVIDER]}.dialects.stablehlo") is not None

if TYPE_CHECKING:
    from jaxlib.mlir import ir, passmanager
    from jaxlib.mlir.dialects import func, stablehlo

    # `ir.Value` is invariant, so any other argument would not mix with the dialects' builders.
    Value: TypeAlias = ir.Value[Any]
else:
    ir, passmanager, func = _provided("ir"), _provided("passmanager"), _provided("dialects.func")
    stablehlo = _provided("dialects.stablehlo") if HAS_STABLEHLO else _MissingDialect()
    Value = ir.Value

__all__ = ["Value", "func", "ir", "passmanager", "stablehlo"]

# The public `ir.Context` is a subclass, and `.context` may return its base.
CONTEXT_CLASS: type[ir.Context] = getattr(ir, "_Context", ir.Context)


def require_stablehlo() -> None:
    if not HAS_STABLEHLO:
        raise ImportError(_INSTALL_STABLEHLO)


@functools.cache
def register_passes() -> None:
    if PROVIDER == "jaxlib":
        _provided("_mlir_libs._jax_mlir_ext")  # Importing it registers MLIR's own passes.
        _provided("_mlir_libs._mlirHlo").register_mhlo_passes()
    if HAS_STABLEHLO:
        stablehlo.register_stablehlo_passes()


def load_dialects(context: ir.Context, *, with_sdy: bool) -> None:
    """Loads every dialect that the provider has and StableHLO files use."""
    if PROVIDER == "jaxlib":
        registry = ir.DialectRegistry()
        _provided("_mlir_libs._jax_mlir_ext").register_dialects(registry)
        context.append_dialect_registry(registry)
        context.load_all_available_dialects()
        _provided("_mlir_libs._mlirHlo").register_mhlo_dialect(context)
        if with_sdy:
            # Not `_mlir_libs._sdy`: imported before this module, it breaks JAX's lowering in 0.12.
            _provided("dialects.sdy").register_dialect(context)
        stablehlo.register_interpreter_dialect(context)
    if HAS_STABLEHLO:
        stablehlo.register_dialect(context)
        _provided("_mlir_libs._chlo").register_dialect(context)
        # quant, sparse_tensor and vhlo have no register function, but a pass loads the
        # dialects that it depends on.
        register_passes()
        passes = (
            "stablehlo-legalize-to-linalg,stablehlo-legalize-to-vhlo,vhlo-legalize-to-stablehlo"
        )
        empty = ir.Module.create(ir.Location.unknown(context))
        passmanager.PassManager.parse(f"builtin.module({passes})", context).run(empty.operation)


@functools.cache
def op_names(dialect: str) -> list[str]:
    members = vars(_provided(f"dialects.{dialect}")).values()
    return [cls.OPERATION_NAME for cls in members if hasattr(cls, "OPERATION_NAME")]


def sdy() -> Any:
    return _provided("dialects.sdy")


def current_location() -> ir.Location | None:
    try:
        ambient: ir.Location | None = ir.Location.current
        return ambient
    except ValueError:  # MLIR 19 raises where later versions return None.
        return None


def add_function(
    name: str, inputs: list[ir.Type], visibility: str | None, ip: ir.InsertionPoint | None
) -> tuple[func.FuncOp, ir.Block]:
    """Creates an empty function. Returns it and its entry block."""
    builder: Any = func.FuncOp  # The type stubs give it another constructor than it has.
    created = builder(name, (inputs, []), visibility=visibility, ip=ip)
    return created, created.add_entry_block()


def view_call(op: ir.Operation) -> stablehlo.CustomCallOp:
    """Returns `op.opview` for a custom call, without the lookup of its class."""
    view = ir.OpView.__new__(stablehlo.CustomCallOp)
    ir.OpView.__init__(view, op)
    return view


def is_encoding_error(error: Exception) -> bool:
    """Returns whether the bindings failed to return a string because it is not UTF-8."""
    return isinstance(error, UnicodeDecodeError) or "conversion error" in str(error)


def send_errors_to_handlers(context: ir.Context, enabled: bool) -> bool:
    """Sets whether errors reach diagnostic handlers, and returns the previous setting.

    Otherwise the bindings copy them into an MLIRError, and abort on one that is not UTF-8.
    """
    previous = bool(getattr(context, "emit_error_diagnostics", False))
    context.emit_error_diagnostics = enabled  # MLIR 19 has no such setting, and ignores it.
    return previous


# `Value.context` raises in MLIR 19.
context_of_value = operator.attrgetter("context" if PROVIDER == "jaxlib" else "type.context")


def parent_of(op: ir.Operation) -> ir.Operation | None:
    try:
        return op.parent
    except ValueError:  # Some handles to a detached op raise, and others return None.
        return None


def outermost_block(op: ir.Operation) -> ir.Block | None:
    """Returns the body of the outermost op around `op`, or its own if it has no parent."""
    inner = None
    while (parent := parent_of(op)) is not None:
        inner, op = op, parent
    if inner is not None and PROVIDER == "jaxlib":  # MLIR 19 has no `block`.
        return inner.block
    return op.regions[0].blocks[0] if op.name == "builtin.module" else None


def module_being_lowered(context: ir.Context) -> ir.Operation | None:
    """Returns the module that JAX is building in `context`, or None outside a lowering rule.

    After 0.8, JAX runs a rule inside a detached function and inlines that later. No IR leads
    from there to the module, so it has to come from JAX's own frames.
    """
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        if frame.f_globals.get("__name__") == "jax._src.interpreters.mlir":
            module = getattr(frame.f_locals.get("ctx"), "module", None)
            if isinstance(module, ir.Module) and module.context is context:
                return module.operation
        frame = frame.f_back
    return None


def attribute_names(owner: ir.Operation | ir.DictAttr) -> list[str]:
    holder: Any = owner if isinstance(owner, ir.DictAttr) else owner.attributes
    if hasattr(holder, "keys"):  # Dictionaries have none, nor has anything in jaxlib 0.8.
        return list(holder.keys())
    return [holder[i].name for i in range(len(holder))]


def defining_op(value: Value) -> ir.Operation | None:
    # `owner` is an Operation in jaxlib 0.8, and an OpView later.
    owner = value.owner
    return None if isinstance(owner, ir.Block) else owner.operation


# For `get_asm`. MLIR 19 has no such option.
WITHOUT_RESOURCES: dict[str, Any] = {"large_resource_limit": 64} if PROVIDER == "jaxlib" else {}
CAN_PARSE_FILES = hasattr(ir.Module, "parseFile")
CAN_MOVE_OP_LOCATIONS = getattr(ir.Operation.location, "fset", None) is not None
CAN_MOVE_ARGUMENT_LOCATIONS = hasattr(ir.BlockArgument, "set_location")


def dense_from_bits(bits: NDArray[Any], tensor: ir.ShapedType) -> ir.DenseElementsAttr:
    """Makes a literal from C-contiguous elements. One narrower than a byte takes a whole byte."""
    element = tensor.element_type
    if isinstance(element, ir.IntegerType) and element.width == 1 and _packs_booleans():
        # A splat is spelled as one byte of equal bits.
        bits = np.packbits(np.resize(bits, 8) if bits.size == 1 else bits, bitorder="little")
    buffer: Any = bits
    return ir.DenseElementsAttr.get(buffer, type=tensor, context=tensor.context)


@functools.cache
def _packs_booleans() -> bool:
    """Returns whether MLIR stores eight one-bit elements in a byte, as it did until version 23."""
    with ir.Context(), ir.Location.unknown():
        one_byte_each: Any = np.arange(16, dtype=np.uint8) % 2
        try:
            ir.DenseElementsAttr.get(one_byte_each, type=ir.Type.parse("tensor<16xi1>"))
        except ValueError:
            return True
    return False


def has_result_tilings() -> bool:
    return version_tuple(stablehlo.get_current_version()) >= (1, 18)


def version_tuple(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split(".")))


def jaxlib_is_before(version: str) -> bool:
    """Returns whether jaxlib is older than `version`. Any other provider counts as older."""
    if PROVIDER != "jaxlib":
        return True
    installed = importlib.import_module("jaxlib.version").__version__.split(".")
    return version_tuple(".".join(installed[:2])) < version_tuple(version)


def physical_element(dtype: Any) -> Any | None:
    """Returns the aval that stores one element of a JAX extended dtype, such as a PRNG key."""
    rules = getattr(dtype, "_rules", None)
    return None if rules is None else rules.physical_element_aval(dtype)


def physical(value: Any) -> Any:
    """Returns the integers of an array of PRNG keys. Any other value is returned unchanged."""
    is_key = physical_element(getattr(value, "dtype", None)) is not None
    return jax("random").key_data(value) if is_key else value


def require_xla() -> None:
    if importlib.util.find_spec("jaxlib") is None:
        raise ImportError("this needs XLA: run `pip install jaxlib`")


def _xla(name: str = "_jax") -> Any:
    require_xla()
    return importlib.import_module(f"jaxlib.{name}")


def parse_xla_shape(text: str) -> Any:
    return _xla("xla_client").Shape(text)


def parse_hlo_sharding(text: str) -> Any:
    return _xla("xla_client").HloSharding.from_string(text)


def is_xla_shape(candidate: object) -> bool:
    # Another thread may be in the middle of importing it.
    return isinstance(candidate, getattr(sys.modules.get("jaxlib.xla_client"), "Shape", ()))


def hlo_to_bytecode(hlo: bytes, is_text: bool) -> bytes:
    """Converts HLO text or an `HloModuleProto` to StableHLO. XLA may abort the process."""
    if is_text:
        reader = _xla() if hasattr(_xla(), "hlo_module_from_text") else _xla("_hlo")
        module = reader.hlo_module_from_text(hlo.decode(errors="replace"))
        hlo = module.as_serialized_hlo_module_proto()
    converted: bytes = _xla().mlir.hlo_to_stablehlo(hlo)
    return converted


def kept_arguments(staged: Any) -> list[int]:
    """Returns the indices of the leaves that an `Exported` or a `Lowered` passes to its module."""
    if hasattr(staged, "module_kept_var_idx"):
        return list(staged.module_kept_var_idx)
    kept, hoisted = staged._lowering.compile_args["kept_var_idx"], len(hoisted_constants(staged))
    return sorted(i - hoisted for i in kept if i >= hoisted)


def hoisted_constants(staged: Any) -> list[Any]:
    """Returns the arrays that a `Lowered` closed over, if JAX made them its first arguments."""
    return list(getattr(getattr(staged, "_lowering", None), "const_args", ()))


def approx_top_k_size(size: int, rank: int, k: int, recall_target: float, override: int) -> int:
    """Returns how many entries XLA's ApproxTopK keeps when it does not aggregate."""
    sizes = _xla().approx_top_k_reduction_output_size(size, rank, k, recall_target, False, override)
    return int(sizes[0])


def refine_shapes(bytecode: bytes, must_be_static: bool) -> bytes:
    """Runs XLA's refiner, which skips what it cannot refine, and may abort the process."""
    refined: bytes = _xla().mlir.refine_polymorphic_shapes(
        bytecode,
        enable_shape_assertions=True,
        validate_static_shapes=must_be_static,
        enable_shardy=True,
    )
    return refined


@functools.cache
def jax(name: str = "") -> Any:
    """Imports JAX, or one of its modules, on first use."""
    if importlib.util.find_spec("jax") is None:
        raise ImportError("this needs JAX: run `pip install jax`, or install the `jax` extra")
    return importlib.import_module(f"jax.{name}".rstrip("."))


def token_aval() -> Any:
    """Returns the abstract value of a JAX token."""
    return jax("_src.core").abstract_token


def is_jax_token(value: Any) -> bool:
    """Returns whether `value` is a JAX token, a tracer of one, or the aval of one."""
    core = jax("_src.core")
    return isinstance(getattr(value, "aval", value), (core.Token, core.AbstractToken))


@functools.cache
def can_scan_carry_tokens() -> bool:
    """Returns whether `lax.scan` accepts a token in its carry. In 0.10 and before, it does not."""
    lax = jax("lax")

    def loop() -> Any:
        return lax.scan(lambda token, _: (lax.after_all(token), None), lax.create_token(), length=2)

    try:
        jax().make_jaxpr(loop)()
    except AttributeError:
        return False
    return True


def is_jax_effect(value: Any) -> bool:
    """Returns whether `value` is one of the effects that a jaxpr can have."""
    return isinstance(value, jax("_src.effects").Effect)


def as_jax_operand(value: Any) -> Any:
    """Converts `value` to a JAX array, unless it is one already, or is a token."""
    is_ready = isinstance(value, (jax().Array, jax().core.Tracer)) or is_jax_token(value)
    return value if is_ready else jax("numpy").asarray(value)


def _varying_axes(aval: Any) -> frozenset[Any]:
    """Returns the mesh axes along which a value differs inside a shard_map."""
    return frozenset(
        aval.manual_axis_type.varying if hasattr(aval, "manual_axis_type") else aval.vma
    )


def _vary(array: Any, axes: frozenset[Any]) -> Any:
    if not axes or is_jax_token(array):
        return array
    lax, missing = jax("lax"), tuple(axes - _varying_axes(jax().typeof(array)))
    vary = functools.partial(lax.pcast, to="varying") if hasattr(lax, "pcast") else lax.pvary
    return vary(array, missing) if missing else array


def vary_alike(arrays: Sequence[Any]) -> list[Any]:
    """Marks each array as varying along every axis that any of them does, as a primitive needs."""
    avals = [aval for aval in map(jax().typeof, arrays) if hasattr(aval, "shape")]
    axes = frozenset().union(*map(_varying_axes, avals))
    return [_vary(array, axes) for array in arrays]


def vary_like(array: Any, aval: Any) -> Any:
    """Marks `array` as varying along every axis that `aval` does."""
    return _vary(array, _varying_axes(aval)) if hasattr(aval, "shape") else array


def result_aval(struct: Any, spec: Sequence[Any], operands: Sequence[Any]) -> Any:
    """Returns the aval of a result that is split as `spec` says, and varies as `operands` do."""
    on_mesh = [aval for aval in operands if hasattr(aval, "shape") and not aval.sharding.mesh.empty]
    if not on_mesh:
        return jax().core.ShapedArray(struct.shape, struct.dtype)
    sharding = jax().NamedSharding(on_mesh[0].sharding.mesh, jax().P(*spec))
    return on_mesh[0].update(
        shape=struct.shape, dtype=struct.dtype, weak_type=False, sharding=sharding
    )


def lower_with_devices(primitive: Any) -> None:
    """Asks JAX to know the devices when it lowers `primitive`, as `custom_partitioning` needs.

    If JAX drops this table, `can_partition_automatically` is false, and calls are gathered.
    """
    getattr(jax("_src.dispatch"), "prim_requires_devices_during_lowering", set()).add(primitive)


def can_partition_automatically(ctx: Any) -> bool:
    """Returns whether a lowering rule is on Auto mesh axes, and can use a Python callback."""
    module = ctx.module_context
    devices = getattr(module.axis_context, "device_assignment", None)
    mesh = getattr(module.axis_context, "abstract_mesh", None)
    is_possible = devices is not None and mesh is not None
    is_possible &= getattr(jax().config, "jax_use_shardy_partitioner", True)
    is_possible &= not module.lowering_parameters.for_export
    return is_possible and mesh is not None and any(mesh.shape[a] > 1 for a in mesh.auto_axes)


def spec_on_mesh(operand: Any, mesh: Any) -> tuple[Any, ...] | None:
    """Returns the spec on `mesh` of an operand that XLA has sharded, or None if it has none."""
    try:
        sharding = operand.sharding._to_xla_hlo_sharding(operand.ndim)
        return tuple(jax("_src.sharding_impls").parse_flatten_op_sharding(sharding, mesh)[0])
    except Exception:  # Versions of JAX report it with different types, assertions among them.
        return None


def spans_devices(ctx: Any) -> bool:
    """Returns whether XLA will partition the ops of a lowering rule over several devices."""
    context = ctx.module_context.axis_context
    if hasattr(context, "manual_axes"):
        return any(
            n > 1 for axis, n in context.mesh.shape.items() if axis not in context.manual_axes
        )
    return bool(getattr(context, "num_devices", 1) > 1)


def with_vjp_context(exported: Any, context: Callable[[], Any]) -> Any:
    """Returns a copy of an `Exported` whose vjps, of every order, are made inside `context()`."""
    if not hasattr(exported, "_get_vjp"):
        raise NotImplementedError("this version of JAX has no way to make a saved vjp portable")

    def get_vjp(primal: Any) -> Any:
        with context():
            return with_vjp_context(exported._get_vjp(primal), context)

    return dataclasses.replace(exported, _get_vjp=exported._get_vjp and get_vjp)


def has_cpu_kernel(target: str) -> bool:
    """Returns whether XLA's CPU client has a handler for `target`."""
    jax("numpy").linalg  # noqa: B018  (It registers LAPACK's.)
    jax().local_devices(backend="cpu")  # Handlers wait for the client to start.
    return target in _xla("xla_client").custom_call_targets("Host")


def prepare_lapack() -> None:
    """Binds jaxlib's LAPACK kernels to SciPy's LAPACK. Until then, calling one is a segfault."""
    _xla("lapack").prepare_lapack_call("potrf_ffi", np.dtype(np.float32))


class XlaProgram:
    """A static module, compiled for XLA's CPU client."""

    def __init__(self, bytecode: bytes) -> None:
        if b"lapack_" in bytecode:
            prepare_lapack()
        self._device = _own_cpu_device()
        self._program = self._device.client.compile_and_load(
            bytecode, _xla().DeviceList((self._device,)), _xla().CompileOptions()
        )
        self.scratch_bytes: int = self._program.get_compiled_memory_stats().temp_size_in_bytes
        self._jax = jax()

    def run(self, arrays: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
        with self._jax.enable_x64(True):
            buffers = self._jax.device_put(list(arrays), self._device, may_alias=False)
            return [np.array(result) for result in self._program.execute(buffers)]


@functools.cache
def _own_cpu_device() -> Any:
    """Returns a CPU that runs programs in the calling thread, so none can block another."""
    jax().local_devices(backend="cpu")  # Registered kernels wait for JAX's client to start.
    return _xla("xla_client").make_cpu_client(asynchronous=False).local_devices()[0]
