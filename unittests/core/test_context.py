import concurrent.futures
import gc
import weakref

import numpy as np
import pytest
from support import EXPORT, T, build, run_python

import stablehlo_ext as sx
from stablehlo_ext import ir

F32 = sx.ShapedArray((None,), np.float32)


def test_module_enters_and_leaves():
    with sx.module("named") as module:
        assert ir.Context.current is module.context
        assert ir.InsertionPoint.current.block == module.body
    assert ir.Context.current is None
    assert str(module).startswith("module @named")


def test_the_ambient_context_is_reused():
    with sx.make_ir_context() as context, sx.module() as module:
        assert module.context is context
        assert sx.parse("").context is context
    assert sx.parse("", context=context).context is context
    assert sx.parse("").context is not context


@pytest.mark.parametrize(
    "call",
    [
        lambda: sx.dtype_to_ir_type(np.float32),
        lambda: sx.aval_to_ir_type(F32),
        lambda: sx.dense([1]),
        lambda: sx.strided_layout([1]),
        lambda: sx.Window().to_attributes(),
        lambda: sx.custom_call("k", result_types=[], operands=[]),
        lambda: sx.function("f", [])(lambda: None),
    ],
)
def test_without_a_context_the_error_names_the_fix(call):
    with pytest.raises(ValueError, match=r"with module\(\):"):
        call()


def test_an_argument_supplies_the_context():
    type = T("tensor<2xi8>", sx.make_ir_context())
    assert str(sx.clone(type, shape=[3], element_type=np.float32)) == "tensor<3xf32>"


@pytest.mark.parametrize(
    "call",
    [
        lambda: sx.aval_to_ir_type(sx.TokenShape()),
        lambda: sx.shape_to_type("f32[<=2]"),
        lambda: sx.custom_call("k", result_types=[], operands=[]),
        lambda: sx.function("f", [])(lambda: None),
        lambda: sx.dynamic_rng_bit_generator(None, [], np.uint8),
        lambda: sx.load(EXPORT),
        lambda: sx.parse("stablehlo.custom_call @k() : () -> ()"),
    ],
)
def test_a_bare_context_is_an_error_not_an_abort(call):
    with ir.Context(), sx.module(), pytest.raises(ValueError, match="make_ir_context"):
        call()


def use_everything():
    def body(x):
        call = sx.custom_call("k", result_types=[F32], operands=[x], operand_layouts=[[0]])
        return sx.dynamic_top_k(call, 2).values

    module = build([F32], body)
    [top_k] = sx.DynamicTopKOpAdaptor.find(module)
    assert str(top_k.k.type) == "tensor<i32>"
    sx.verify(module)
    return module


def test_no_context_outlives_its_users():
    contexts = [weakref.ref(use_everything().context) for _ in range(50)]
    assert sum(context() is not None for context in contexts) <= 2
    gc.collect()
    assert [context for context in contexts if context() is not None] == []


def test_eight_threads_with_a_context_each():
    def work(n):
        assert len({str(use_everything()) for _ in range(10)}) == 1
        module = build([F32], lambda x: sx.dynamic_top_k(x, 2).values)
        return sx.evaluate(module, np.arange(n + 2, dtype=np.float32))[0].tolist()

    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(16))) == [[n + 1, n] for n in range(16)]


def test_what_we_return_keeps_its_module_alive():
    printed = run_python(f"""
        def top_k():
            return sx.DynamicTopKOpAdaptor.find(sx.load({str(EXPORT)!r}))[0]

        def built(pick):
            with sx.module():
                call = sx.custom_call("k", result_types=[np.zeros(2)], operands=[])
                zero = sx.stablehlo.constant(sx.dense(0.0))
                return pick(call, zero)

        def window(call, zero):
            return sx.dynamic_reduce_window([call], [zero], sx.stablehlo.add, window_dimensions=[1])

        kept = [
            top_k(), top_k().k, top_k().values, top_k().operation, top_k().operands[0],
            top_k().results[1], built(lambda call, _: call), built(lambda call, _: call.result),
            built(window).body.owner,
            built(lambda call, _: sx.wrap_results_in_tuple(call)),
            built(lambda call, _: sx.pack_tuple([call], sx.parse_shape("(f64[2])"))),
            built(lambda *_: sx.function("f", [])(lambda: None)),
        ]
        before = list(map(str, kept))
        gc.collect()
        others = [sx.parse("func.func @other() {{ return }}") for _ in range(50)]
        gc.collect()
        print(before == list(map(str, kept)), "dynamic_top_k" in before[3])
    """)
    assert printed == "True True"


def test_a_dropped_handle_frees_its_module():
    module = sx.load(EXPORT)
    k, alive = sx.DynamicTopKOpAdaptor.find(module)[0].k, weakref.ref(module)
    del module
    gc.collect()
    assert alive() is not None
    del k
    gc.collect()
    assert alive() is None


def test_jax_still_lowers_after_we_made_a_context():
    printed = run_python("""
        sx.make_ir_context()
        import jax
        print(jax.numpy.linalg.cholesky(np.float32([[[4]]])))
    """)
    assert printed == "[[[2.]]]"


def test_modules_that_look_alike_or_change_are_each_kept_alive():
    with sx.make_ir_context():
        modules = [build([F32], lambda x: sx.dynamic_top_k(x, 1)) for _ in range(2)]
        modules[0].operation.attributes["my.note"] = ir.UnitAttr.get()
    calls = [sx.DynamicTopKOpAdaptor.find(module.operation) for module in modules]
    alive = list(map(weakref.ref, modules))
    del modules
    gc.collect()
    assert all(module() is not None for module in alive)
    assert [str(call.k.type) for [call] in calls] == ["tensor<i32>"] * 2
