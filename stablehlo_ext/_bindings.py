"""The one module that names a provider, touches a private name or branches on a version."""

from __future__ import annotations

import functools
import importlib
import importlib.util
import operator
import os
import sys
from collections.abc import Sequence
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
    """An empty function and its entry block. The stubs describe another `FuncOp` than the real."""
    builder: Any = func.FuncOp
    created = builder(name, (inputs, []), visibility=visibility, ip=ip)
    return created, created.add_entry_block()


def view_call(op: ir.Operation) -> stablehlo.CustomCallOp:
    """`op.opview`, in half the time because the class is known."""
    view = ir.OpView.__new__(stablehlo.CustomCallOp)
    ir.OpView.__init__(view, op)
    return view


def is_encoding_error(error: Exception) -> bool:
    """Whether the bindings failed to return a string because it is not UTF-8."""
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
    """The body of the outermost op around `op`, or of `op` itself if nothing is around it."""
    inner = None
    while (parent := parent_of(op)) is not None:
        inner, op = op, parent
    if inner is not None and PROVIDER == "jaxlib":  # MLIR 19 has no `block`.
        return inner.block
    return op.regions[0].blocks[0] if op.name == "builtin.module" else None


def module_being_lowered(context: ir.Context) -> ir.Operation | None:
    """The module that JAX is building in `context`, if this call comes from a lowering rule.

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
    """A literal from C-contiguous elements, one byte each where they are narrower."""
    element = tensor.element_type
    if isinstance(element, ir.IntegerType) and element.width == 1 and _packs_booleans():
        # A splat is spelled as one byte of equal bits.
        bits = np.packbits(np.resize(bits, 8) if bits.size == 1 else bits, bitorder="little")
    buffer: Any = bits
    return ir.DenseElementsAttr.get(buffer, type=tensor, context=tensor.context)


@functools.cache
def _packs_booleans() -> bool:
    """MLIR stored one-bit elements eight to a byte until version 23."""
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
    """Other providers count as old, so that they get every workaround."""
    if PROVIDER != "jaxlib":
        return True
    installed = importlib.import_module("jaxlib.version").__version__.split(".")
    return version_tuple(".".join(installed[:2])) < version_tuple(version)


def physical_element(dtype: Any) -> Any | None:
    """The aval that stores one element of a JAX extended dtype, such as a PRNG key."""
    rules = getattr(dtype, "_rules", None)
    return None if rules is None else rules.physical_element_aval(dtype)


def physical(value: Any) -> Any:
    """An array of PRNG keys as its integers, and anything else as it is."""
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
    """XLA's importer, for text or an `HloModuleProto`. It can abort."""
    if is_text:
        reader = _xla() if hasattr(_xla(), "hlo_module_from_text") else _xla("_hlo")
        module = reader.hlo_module_from_text(hlo.decode(errors="replace"))
        hlo = module.as_serialized_hlo_module_proto()
    converted: bytes = _xla().mlir.hlo_to_stablehlo(hlo)
    return converted


def kept_arguments(staged: Any) -> list[int]:
    """Which leaves of its arguments an `Exported` or a `Lowered` passes to its module."""
    if hasattr(staged, "module_kept_var_idx"):
        return list(staged.module_kept_var_idx)
    kept, hoisted = staged._lowering.compile_args["kept_var_idx"], len(hoisted_constants(staged))
    return sorted(i - hoisted for i in kept if i >= hoisted)


def hoisted_constants(staged: Any) -> list[Any]:
    """The arrays that a `Lowered` closed over, where JAX made them its first arguments."""
    return list(getattr(getattr(staged, "_lowering", None), "const_args", ()))


def approx_top_k_size(size: int, rank: int, k: int, recall_target: float, override: int) -> int:
    """How many entries XLA's ApproxTopK keeps when it does not aggregate."""
    sizes = _xla().approx_top_k_reduction_output_size(size, rank, k, recall_target, False, override)
    return int(sizes[0])


def refine_shapes(bytecode: bytes, must_be_static: bool) -> bytes:
    """XLA's refiner. It can abort, and leaves in place what it cannot refine."""
    refined: bytes = _xla().mlir.refine_polymorphic_shapes(
        bytecode,
        enable_shape_assertions=True,
        validate_static_shapes=must_be_static,
        enable_shardy=True,
    )
    return refined


def jax(name: str = "") -> Any:
    """JAX, or one of its modules. Nothing imports it sooner than it must."""
    if importlib.util.find_spec("jax") is None:
        raise ImportError("this needs JAX: run `pip install jax`, or install the `jax` extra")
    return importlib.import_module(f"jax.{name}".rstrip("."))


def _varying_axes(aval: Any) -> frozenset[Any]:
    """The mesh axes along which a value differs inside a shard_map."""
    return frozenset(
        aval.manual_axis_type.varying if hasattr(aval, "manual_axis_type") else aval.vma
    )


def vary_alike(arrays: Sequence[Any]) -> list[Any]:
    """Each array as varying along every axis that any of them does, as a primitive needs."""
    axes, lax = [_varying_axes(jax().typeof(x)) for x in arrays], jax("lax")
    vary = functools.partial(lax.pcast, to="varying") if hasattr(lax, "pcast") else lax.pvary
    missing = [tuple(frozenset().union(*axes) - own) for own in axes]
    return [vary(x, names) if names else x for x, names in zip(arrays, missing, strict=True)]


def result_aval(shape: Sequence[Any], dtype: Any, operands: Sequence[Any]) -> Any:
    """The aval of a primitive's result, which varies as its operands do."""
    varying = [aval for aval in operands if _varying_axes(aval)]
    if not varying:
        return jax().core.ShapedArray(shape, dtype)
    whole = jax().NamedSharding(varying[0].sharding.mesh, jax().P())
    return varying[0].update(shape=shape, dtype=dtype, weak_type=False, sharding=whole)


def has_cpu_kernel(target: str) -> bool:
    """Whether XLA's CPU client has a handler for `target`."""
    jax("numpy").linalg  # noqa: B018  (It registers LAPACK's.)
    jax().local_devices(backend="cpu")  # Handlers wait for the client to start.
    return target in _xla("xla_client").custom_call_targets("Host")


def prepare_lapack() -> None:
    """jaxlib's LAPACK kernels segfault until they have been bound to SciPy's LAPACK."""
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
    """Its client runs a program in the calling thread, so one that never ends holds up no other."""
    jax().local_devices(backend="cpu")  # Registered kernels wait for JAX's client to start.
    return _xla("xla_client").make_cpu_client(asynchronous=False).local_devices()[0]
