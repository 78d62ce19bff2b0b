"""Every op of Shardy's dialect, and its form in HLO, gives on one device what it gives on four."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
import sharded_programs
from exporting import assert_close, plain
from sharded_programs import X

import stablehlo_ext as sx
from stablehlo_ext import _bindings
from stablehlo_ext.passes.sharding.hints import HINTS
from stablehlo_ext.passes.upstream import run_mlir_passes

V = np.arange(8, dtype="f") ** 2
SUM = """({ ^bb0(%p: tensor<f32>, %q: tensor<f32>):
    %s = stablehlo.add %p, %q : tensor<f32>
    %t = sdy.sharding_constraint %s <@m, []> : tensor<f32>
    stablehlo.return %t : tensor<f32> })"""
# What Shardy's own passes make of a module, at three stages.
PIPELINES = {
    "imported": "sdy-import-pipeline",
    "propagated": "sdy-propagation-pipeline",
    "partitioned": "sdy-propagation-pipeline,func.func("
    "sdy-insert-explicit-reshards{enable-full-version=true},sdy-reshard-to-collectives)",
}


@pytest.fixture(scope="module")
def on_four_devices(tmp_path_factory):
    path = tmp_path_factory.mktemp("mesh") / "programs"
    subprocess.run([sys.executable, sharded_programs.__file__, path], check=True)
    return pickle.loads(path.read_bytes())


@pytest.mark.slow
@pytest.mark.parametrize("form", ["stablehlo", "hlo", *PIPELINES])
@pytest.mark.parametrize("name", ["over_one_axis", "over_all_axes", "resharded", "unreduced"])
def test_like_four_devices(on_four_devices, name, form):
    expected, texts = on_four_devices[name]
    module = sx.parse(texts.get(form, texts["stablehlo"]))
    if form in PIPELINES:
        run_mlir_passes(module, PIPELINES[form])
    for program in (module, plain(module)):
        assert_close(sx.evaluate(program, X), expected)


def test_every_op_of_the_dialect_has_a_rewrite():
    unrolled_or_dropped = {"sdy.manual_computation", "sdy.return", "sdy.mesh"}
    assert set(_bindings.op_names("sdy")) - unrolled_or_dropped <= HINTS.keys()


def all_reduce(value, size, groups):
    return f""""stablehlo.all_reduce"({value}) {SUM} {{use_global_device_ids, replica_groups = {groups},
        channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>}}
        : (tensor<{size}xf32>) -> tensor<{size}xf32>"""


def manual(operand, inputs, outputs, sizes, body, axes='"a"'):
    """`sizes` are those of the operand, of the block's argument and result, and of the result."""
    return f"""sdy.manual_computation({operand}) in_shardings=[<@m, {inputs}>]
        out_shardings=[<@m, {outputs}>] manual_axes={{{axes}}} (%part: tensor<{sizes[1]}xf32>) {{
          %r = {body}
          sdy.return %r : tensor<{sizes[2]}xf32>
        }} : (tensor<{sizes[0]}xf32>) -> tensor<{sizes[3]}xf32>"""


def module_of(body, size, mesh='["a"=4]'):
    return sx.parse(f"""sdy.mesh @m = <{mesh}>
        func.func @main(%x: tensor<8xf32>) -> tensor<{size}xf32> {{
          {body}
          return %y : tensor<{size}xf32>
        }}""")


def assert_gives(module, expected):
    np.testing.assert_array_equal(sx.evaluate(module, V)[0], expected)
    np.testing.assert_array_equal(sx.evaluate(plain(module), V)[0], expected)


def test_ops_on_whole_tensors():
    body = """%two = sdy.constant dense<2.0> : tensor<8xf32>
        %0 = sdy.reshard %x <@m, [{"a":(2)2}]> : tensor<8xf32>
        %1 = sdy.all_gather [{"a":(2)2}] %0 out_sharding=<@m, [{}]> : tensor<8xf32>
        %2 = sdy.all_reduce {"a"} %1 out_sharding=<@m, [{}]> : tensor<8xf32>
        %3 = sdy.reduce_scatter [{"a"}] %2 out_sharding=<@m, [{"a"}]> : tensor<8xf32>
        sdy.sharding_group %3 group_id=0 : tensor<8xf32>
        %y = sdy.named_computation<"double">(%3, %two) (%a: tensor<8xf32>, %b: tensor<8xf32>) {
          %edge = sdy.data_flow_edge %a : tensor<8xf32>
          %c = stablehlo.multiply %edge, %b : tensor<8xf32>
          sdy.return %c : tensor<8xf32>
        } : (tensor<8xf32>, tensor<8xf32>) -> tensor<8xf32>"""
    assert_gives(module_of(body, 8), V * 2)


def test_a_collective_in_a_named_computation():
    total = all_reduce("%a", 2, "dense<[[0, 1, 2, 3]]> : tensor<1x4xi64>")
    named = f"""sdy.named_computation<"sum">(%part) (%a: tensor<2xf32>) {{
          %b = {total}
          sdy.return %b : tensor<2xf32>
        }} : (tensor<2xf32>) -> tensor<2xf32>"""
    body = manual("%x", '[{"a"}]', "[{}]", (8, 2, 2, 2), named)
    assert_gives(module_of(f"%y = {body}", 2), V.reshape(4, 2).sum(0))


@pytest.mark.parametrize(
    ("mesh", "expected"),
    [
        # Devices 0 to 3 hold tiles 0, 2, 1 and 3.
        ('["a"=4]', V.reshape(4, 2)[[0, 2, 1, 3]] + [[0], [10], [20], [30]]),
        (
            '["a"=4], device_ids=[3, 0, 1, 2]',
            V.reshape(4, 2)[[0, 2, 1, 3]] + [[30], [0], [10], [20]],
        ),
    ],
)
def test_sub_axes(mesh, expected):
    plus_ten_times_id = """stablehlo.partition_id : tensor<ui32>
        %id = stablehlo.convert %first : (tensor<ui32>) -> tensor<f32>
        %ids = stablehlo.broadcast_in_dim %id, dims = [] : (tensor<f32>) -> tensor<2xf32>
        %ten = sdy.constant dense<10.0> : tensor<2xf32>
        %tens = stablehlo.multiply %ids, %ten : tensor<2xf32>
        %r = stablehlo.add %part, %tens : tensor<2xf32>"""
    body = manual("%x", '[{"a":(2)2, "a":(1)2}]', '[{"a"}]', (8, 2, 2, 8), plus_ten_times_id)
    module = module_of("%y = " + body.replace("%r =", "%first =", 1), 8, mesh)
    assert_gives(module, expected.ravel())


@pytest.mark.skipif(_bindings.jaxlib_is_before("0.12"), reason="Shardy has no manual sub-axes")
def test_a_manual_sub_axis_and_groups_by_sub_axis():
    axis = '#stablehlo.axis_ref<name = "a", sub_axis_info = (1)2>'
    total = all_reduce(
        "%part", 4, f"#stablehlo.replica_group_mesh_axes<mesh = @m, axes = [{axis}]>"
    )
    body = manual("%x", '[{"a"}]', "[{}]", (8, 4, 4, 4), total, axes='"a":(1)2')
    assert_gives(module_of(f"%y = {body}", 4), V[:4] + V[4:])


UNREDUCED = '[{}], unreduced={"a"}'
TERMS = manual("%x", '[{"a"}]', UNREDUCED, (8, 2, 2, 2), "stablehlo.negate %part : tensor<2xf32>")


def test_unreduced_results_and_operands():
    total = all_reduce("%part", 2, "dense<[[0, 1, 2, 3]]> : tensor<1x4xi64>")
    reduced = 'sdy.all_reduce {"a"} %terms out_sharding=<@m, [{}]> : tensor<2xf32>'
    for consumer in (reduced, manual("%terms", UNREDUCED, "[{}]", (2, 2, 2, 2), total)):
        assert_gives(module_of(f"%terms = {TERMS}\n%y = {consumer}", 2), -V.reshape(4, 2).sum(0))


@pytest.mark.parametrize(
    ("body", "outputs", "size", "cause"),
    [
        ("stablehlo.abs %part : tensor<2xf32>", UNREDUCED, 2, "reaches stablehlo.abs"),
        ("stablehlo.negate %part : tensor<2xf32>", '[{"a"}]', 8, "as if it had been summed"),
        (all_reduce("%part", 2, "dense<[[0, 1], [2, 3]]> : tensor<2x2xi64>"), "[{}]", 2, "reaches"),
    ],
    ids=["not linear", "returned", "summed in part"],
)
def test_a_result_that_depends_on_the_terms_is_refused(body, outputs, size, cause):
    consumer = manual("%terms", UNREDUCED, outputs, (2, 2, 2, size), body)
    with pytest.raises(ValueError, match=f"sdy.manual_computation.*{cause}"):
        sx.decompose(module_of(f"%terms = {TERMS}\n%y = {consumer}", size))


ROUND_TRIP = r"""module attributes {mhlo.frontend_attributes = {xla.sdy.meshes = "{m = #sdy.mesh<[\22a\22=4]>}"}} {
  func.func @main(%x: tensor<8xf32>) -> tensor<2xf32> {
    %0 = stablehlo.custom_call @xla.sdy.GlobalToLocalShape(%x) : (tensor<8xf32>) -> tensor<2xf32>
    %1 = call @xla.sdy.manual_computation_body(%0) {mhlo.frontend_attributes = {
        xla.sdy.in_shardings = "#sdy.sharding_per_value<[<@m, [{\22a\22}]>]>",
        xla.sdy.out_shardings = "#sdy.sharding_per_value<[<@m, [{}]>]>",
        xla.sdy.manual_axes = "#sdy<manual_axes{\22a\22}>"}} : (tensor<2xf32>) -> tensor<2xf32>
    %2 = stablehlo.custom_call @xla.sdy.LocalToGlobalShape(%1) : (tensor<2xf32>) -> tensor<2xf32>
    return %2 : tensor<2xf32>
  }
  func.func @xla.sdy.manual_computation_body(%x: tensor<2xf32>) -> tensor<2xf32> {
    %y = "stablehlo.collective_permute"(%x) {source_target_pairs = dense<[[2, 0]]> : tensor<1x2xi64>,
        channel_handle = #stablehlo.channel_handle<handle = 1, type = 0>} : (tensor<2xf32>) -> tensor<2xf32>
    return %y : tensor<2xf32>
  }
}"""


@pytest.mark.parametrize("quote", [r"\22", r"\\\22"])
def test_a_shard_map_as_custom_calls(quote):
    assert_gives(sx.parse(ROUND_TRIP.replace(r"\22", quote)), V[4:6])


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("GlobalToLocalShape", "Other", "does not come from"),
        ("LocalToGlobalShape", "Other", "not the operands of"),
        ("manual_axes{", "manual_axes[", "malformed"),
        ("<[<@m, [{}]>]>", "<[]>", "shard_map"),
        (r"[{\22a\22}]", r"[{\22b\22}]", "shard_map"),
        ("#sdy.sharding_per_value<[<@m, [{}]>]>", "1", "shard_map"),
    ],
)
def test_malformed_custom_calls_are_refused(old, new, cause):
    with pytest.raises(ValueError, match=cause):
        sx.decompose(sx.parse(ROUND_TRIP.replace(old, new)))


def test_a_vendors_attribute_beside_a_sharding():
    module = sx.parse("""sdy.mesh @m = <["a"=2]>
        func.func @main(%x: tensor<?xf32> {sdy.sharding = #sdy.sharding<@m, [{"a"}]>, acme.kind = #acme.in})
            -> (tensor<?xf32> {sdy.sharding = #sdy.sharding<@m, [{}]>, acme.kind = #acme.out}) {
          return %x : tensor<?xf32>
        }""")
    text = str(sx.specialize(module, [V]))
    assert ("#acme.in" in text, "#acme.out" in text, "sdy." in text) == (True, True, False)
