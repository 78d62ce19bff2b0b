import dataclasses
import pickle

import hypothesis
import hypothesis.strategies as st
import jax
import numpy as np
import programs
import pytest
from support import EXPORT, op_names

import stablehlo_ext as sx
from stablehlo_ext.core.bytecode import to_bytecode
from stablehlo_ext.formats.detect import sniff
from stablehlo_ext.formats.nesting import MAX_NESTING, nesting_depth

TEXT = """// é
func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %y = stablehlo.abs %x : tensor<2xf32>
  return %y : tensor<2xf32>
}
"""
FORMS = {
    "utf-8": lambda: TEXT.encode(),
    "bom": lambda: TEXT.encode("utf-8-sig"),
    "latin-1 comment": lambda: TEXT.encode("latin-1"),
    "crlf": lambda: TEXT.replace("\n", "\r\n").encode(),
    "utf-16": lambda: TEXT.encode("utf-16"),
    "utf-16-be": lambda: TEXT.encode("utf-16-be"),
    "bytecode": lambda: to_bytecode(sx.parse(TEXT).operation),
    "artifact": lambda: sx.serialize(sx.parse(TEXT)),
    "oldest artifact": lambda: sx.serialize(sx.parse(TEXT), target_version="0.9.0"),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_content_decides_the_form(tmp_path, form):
    path = tmp_path / "modèle 1.json"
    path.write_bytes(FORMS[form]())
    assert str(sx.load(path)) == str(sx.parse(path.read_bytes())) == str(sx.parse(TEXT))


def test_an_export_opens_in_every_form():
    exported = programs.export("topk_sampling")
    sources = (
        exported,
        exported.serialize(),
        exported.mlir_module_serialized,
        exported.mlir_module(),
    )
    assert len({str(sx.parse(source)) for source in sources}) == 1


def test_an_export_with_its_own_pytree_and_a_gradient():
    @jax.tree_util.register_dataclass
    @dataclasses.dataclass
    class Box:
        x: object

    jax.export.register_pytree_node_serialization(
        Box, serialized_name="Box", serialize_auxdata=pickle.dumps, deserialize_auxdata=pickle.loads
    )
    exported = jax.export.export(jax.jit(lambda box: jax.numpy.sin(box.x)))(Box(np.float32(1)))
    names = op_names(sx.parse(exported.serialize(vjp_order=1)))
    assert "stablehlo.sine" in names
    assert "stablehlo.cosine" not in names


def test_an_export_that_lists_each_aval_once(monkeypatch):
    from jax._src.export import serialization_generated as schema

    if hasattr(schema, "ExportedAddInAvalsIdxs"):  # This JAX writes both lists; drop the older.
        monkeypatch.setattr(schema, "ExportedAddInAvals", lambda *_: None, raising=False)
    b, n = jax.export.symbolic_shape("b, n")
    specs = [jax.ShapeDtypeStruct(shape, np.float32) for shape in [(n,), (b, n), (n,), (b, 1)]]
    exported = jax.export.export(jax.jit(lambda w, x, y, z: w + x + y + z))(*specs)
    shapes = sniff(bytes(exported.serialize())).export.shapes
    assert shapes == (("n",), ("b", "n"), ("n",), ("b", "1"))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"HloModule m\nENTRY e { ROOT c = f32[] nonsense(1) }", "cannot read this HLO"),
        (repr(b"ML\xefR\r").encode(), "repr of bytes"),
        (repr(bytearray(b"\x04\0")).encode(), "repr of bytes"),
        (b"ML\xefR\rMLIR\0".decode(errors="replace").encode(), "saved as text"),
        (b"\x1f\x8b\x08\0", "compressed"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "binary data"),
        (b"ML\xefR", "truncated"),
        (b"// A dump.\nHloModule m", "cannot read this HLO"),
        (EXPORT.read_bytes()[:1000], "truncated"),
        (b"module {" * 5000 + b"}" * 5000, "nest more than 1000"),
        (b"module attributes {a.b = " + b"[" * 9000, "nest more than 1000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_not_a_module_names_the_cause(content, cause):
    with pytest.raises(sx.ParseError, match=f"^in.bin: .*{cause}"):
        sx.parse(content, filename="in.bin")


@pytest.mark.parametrize("form", ["bytecode", "artifact"])
def test_every_truncation_is_an_error(form):
    data, context = FORMS[form](), sx.make_ir_context()
    for size in range(4, len(data)):
        with pytest.raises(sx.ParseError, match="truncated"):
            sx.parse(data[:size], context=context)


def test_an_artifact_that_is_too_new():
    data = sx.serialize(sx.parse(TEXT), target_version="1.0.0")
    future = data.replace(b"v1.0.0", b"v9.0.0").replace(b"abs_v1", b"abs_v9")
    with pytest.raises(sx.ParseError, match="too new: it is for StableHLO 9.0.0"):
        sx.parse(future)


def test_paths_and_sources_are_not_confused(tmp_path):
    with pytest.raises(sx.ParseError, match="folder"):
        sx.load(tmp_path)
    with pytest.raises(FileNotFoundError):
        sx.load(tmp_path / "absent")
    with pytest.raises(TypeError, match=r"load\(\)"):
        sx.parse(EXPORT)
    with pytest.raises(sx.ParseError, match=r"load\(\)"):
        sx.parse(str(EXPORT))


def test_a_syntax_error_has_its_place_and_line():
    with pytest.raises(sx.ParseError) as raised:
        sx.parse(TEXT.replace("abs %x", "abs %z"), filename="a.mlir")
    assert raised.value.diagnostics[0].render().splitlines() == [
        "a.mlir:3:22: error: use of undeclared SSA value name",
        "  %y = stablehlo.abs %z : tensor<2xf32>",
        "                     ^",
    ]
    assert str(pickle.loads(pickle.dumps(raised.value)).diagnostics[0]).startswith("a.mlir:3:22")


def test_the_file_name_reaches_locations():
    module = sx.parse(TEXT + "func.func private @g()", filename='a "b".mlir')
    assert str(module.body.operations[1].location) == r'loc("a \22b\22.mlir":6:1)'


@pytest.mark.parametrize(
    ("text", "depth"),
    [
        (b"", 0),
        (b"([{<>}])", 4),
        (b'( "((((" // ((((\n ) ()', 1),
        (b'"\\"((" "\\\\" ((', 2),
        (b'"// " ( / (', 2),
        (b'(<"0x' + b"0(" * 999 + b'">((', 3),
        (b"f() -> t { f() -> t { f() -> t {", 3),
        (b"<-1> <-1> <(d0 <= 1, d0 >= 0)> <>", 2),
    ],
)
def test_nesting_depth(text, depth):
    assert nesting_depth(text) == depth


def test_nesting_at_the_limit_is_usable():
    module = sx.parse("module {" * MAX_NESTING + "}" * MAX_NESTING)
    assert sx.diagnose(module) == []
    assert str(module).count("module") == MAX_NESTING


@hypothesis.given(st.data())
def test_sniffing_gives_a_form_or_a_parse_error(data):
    content = bytearray(data.draw(st.sampled_from([b"", b"ML\xefR", EXPORT.read_bytes()])))
    del content[data.draw(st.integers(0, 9000)) :]
    for position in data.draw(st.lists(st.integers(0, 120), max_size=4)):
        content[position : position + 1] = data.draw(st.binary(max_size=4))
    try:
        found = sniff(bytes(content))
    except sx.ParseError:
        return
    assert found.form == "text" or found.data.startswith(b"ML\xefR")


@pytest.mark.parametrize("name", ["sharded_topk", "topk_static_with_erf", "approx_mips"])
def test_serialize_round_trips_and_changes_nothing(name):
    module = sx.parse(programs.export(name))
    before = str(module)
    assert str(sx.parse(sx.serialize(module))) == before == str(module)


def test_serialize_says_what_it_cannot_write():
    module = sx.parse(TEXT.replace("abs", "tan"))
    before = str(module)
    with pytest.raises(ValueError, match=r"stablehlo.tan needs StableHLO 1.4.0.*for 1.0.0"):
        sx.serialize(module, target_version="1.0.0")
    assert str(module) == before
    for version in ("1.0", "0.1.0", "99.0.0", "1.0.0 "):
        with pytest.raises(ValueError, match="target_version"):
            sx.serialize(module, target_version=version)
