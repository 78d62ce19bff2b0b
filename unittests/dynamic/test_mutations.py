"""Properties that hold for any pseudo-op, however it has been mangled."""

import hypothesis
import hypothesis.strategies as st

import stablehlo_ext as sx

CONTEXT = sx.make_ir_context()
CALLEES = """
func.func private @add(%a: tensor<f32>, %b: tensor<f32>) -> tensor<f32> {
  %r = stablehlo.add %a, %b : tensor<f32>
  stablehlo.return %r : tensor<f32>
}
func.func private @greater(%a: tensor<f32>, %b: tensor<f32>) -> tensor<i1> {
  %r = stablehlo.compare GT, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
  return %r : tensor<i1>
}
func.func private @declared(tensor<f32>, tensor<f32>) -> tensor<f32>
func.func private @loop(%a: tensor<f32>, %b: tensor<f32>) -> tensor<f32> {
  %r = call @loop(%a, %b) : (tensor<f32>, tensor<f32>) -> tensor<f32>
  return %r : tensor<f32>
}
"""
# An operand is an argument's type, or a constant.
X, SCALAR, K = "tensor<4x6xf32>", "tensor<f32>", "dense<2> : tensor<i32>"
ONES = "dense<1> : tensor<2xi32>"
VALID = {
    "top_k": ([X, K], ["tensor<4x?xf32>", "tensor<4x?xi32>"], {}),
    "approx_top_k": (
        [X, SCALAR, K],
        ["tensor<4x?xf32>"],
        {"called_computations": "[@greater]", "mhlo.backend_config": "{reduction_dim = 1}"},
    ),
    "reduce_window": (
        [
            X,
            SCALAR,
            "dense<[2, 3]> : tensor<2xi32>",
            ONES,
            ONES,
            ONES,
            "dense<0> : tensor<2x2xi32>",
        ],
        ["tensor<?x?xf32>"],
        {"called_computations": "[@add]"},
    ),
    "rng_bit_generator": (
        ["tensor<2xui64>", "dense<[4, 2]> : tensor<2xi64>"],
        ["tensor<2xui64>", "tensor<?x?xui32>"],
        {"rng_algorithm": "#stablehlo<rng_algorithm PHILOX>"},
    ),
}
SHAPES = ["", "0x", "2x", "3x", "4x6x", "4x2x", "3x4x", "4x7x", "0x6x"]
ELEMENTS = ["f32", "f32", "f32", "i32", "ui32", "ui64", "i1", "bf16", "complex<f32>"]
STATIC = st.builds("tensor<{}{}>".format, st.sampled_from(SHAPES), st.sampled_from(ELEMENTS))
DYNAMIC = st.builds(
    "tensor<{}{}>".format,
    st.sampled_from(["*x", "?x", "?x?x", "?x2x", "4x?x"]),
    st.sampled_from(ELEMENTS),
)
RESULTS = (
    STATIC
    | DYNAMIC
    | st.sampled_from(["!stablehlo.token", "tuple<>", "tensor<?x?xf32, #stablehlo.bounds<4, 5>>"])
)
CONSTANTS = st.builds(
    "dense<{}> : tensor<{}{}>".format,
    st.sampled_from([0, 1, 2, 3, 7, 100]),
    st.sampled_from(["", "0x", "2x", "2x2x"]),
    st.sampled_from(["i8", "ui8", "i32", "ui64"]),
) | st.sampled_from(
    [
        "dense<-1> : tensor<i32>",
        "dense<-1> : tensor<2x2xi64>",
        "dense<(1.0, 2.0)> : tensor<complex<f32>>",
    ]
)
ODD = ["unit", '"x"', "[]", "true", "1", "dense<(1.0, 2.0)> : tensor<complex<f32>>"]
ATTRIBUTES = {
    "called_computations": [
        "[]",
        "[@add]",
        "[@greater]",
        "[@declared]",
        "[@loop]",
        "[@absent]",
        "[@main]",
        "[@add, @add]",
    ],
    "mhlo.backend_config": [
        *[f"{{reduction_dim = {value}}}" for value in [*ODD, "0", "-1", "2"]],
        *[f"{{reduction_dim = 1, aggregate_to_topk = {value}}}" for value in [*ODD, "false"]],
        *ODD,
    ],
    "indices_of_shape_operands": [
        *ODD,
        "dense<3> : tensor<1xi64>",
        "dense<[2, 3]> : tensor<2xi64>",
    ],
    "rng_algorithm": [
        *ODD,
        "#stablehlo<rng_algorithm DEFAULT>",
        "#stablehlo<rng_algorithm THREE_FRY>",
    ],
    "is_stable": ODD,
    "has_side_effect": ["true", "false"],
    "api_version": ["0 : i32", "1 : i32", "2 : i32", "4 : i32"],
    "backend_config": ['""', '"x"'],
    "output_operand_aliases": ["[]"],
    "mhlo.frontend_attributes": ['{a = "b"}'],
}


@st.composite
def mutants(draw):
    name = draw(st.sampled_from(sorted(VALID)))
    operands, results, attributes = (part.copy() for part in VALID[name])
    for _ in range(draw(st.integers(0, 2))):
        items, entries = draw(
            st.sampled_from([(operands, STATIC | CONSTANTS), (results, RESULTS), (None, None)])
        )
        if items is None:
            key = draw(st.sampled_from(sorted(ATTRIBUTES)))
            attributes[key] = draw(st.sampled_from([None, *ATTRIBUTES[key]]))
        else:
            start, removed, added = (
                draw(st.integers(0, len(items))),
                *draw(st.sampled_from([(1, 1)] * 4 + [(0, 1), (1, 0)])),
            )
            items[start : start + removed] = [draw(entries) for _ in range(added)]
    constants = [f"%v{i} = stablehlo.constant {o}" for i, o in enumerate(operands) if " : " in o]
    arguments = [f"%v{i}: {o}" for i, o in enumerate(operands) if " : " not in o]
    listed = ", ".join(f"{key} = {value}" for key, value in attributes.items() if value)
    names, types = ", ".join(f"%r{i}" for i in range(len(results))), ", ".join(results)
    return f"""{CALLEES}
func.func @main({", ".join(arguments)}) -> ({types}) {{
  {chr(10).join(constants)}
  {names and names + " ="} stablehlo.custom_call @stablehlo.dynamic_{name}({", ".join(f"%v{i}" for i in range(len(operands)))})
      {{{listed}}} : ({", ".join(o.rpartition(" : ")[2] for o in operands)}) -> ({types})
  return {names and f"{names} : {types}"}
}}"""


@hypothesis.settings(max_examples=max(600, hypothesis.settings().max_examples))
@hypothesis.given(mutants())
def test_diagnose_never_raises_and_what_verifies_also_specializes(text):
    try:
        module = sx.parse(text, context=CONTEXT)
    except sx.ParseError:
        hypothesis.reject()
    if sx.diagnose(module):
        return
    [call] = [call for cls in sx.DYNAMIC_OPS for call in cls.find(module)]
    sizes = (
        call.operands[-5:]
        if isinstance(call, sx.DynamicReduceWindowOpAdaptor)
        else call.operands[-1:]
    )
    if all(sx.constant_integers(size) is not None for size in sizes):
        static = sx.specialize(module, call.operation.parent.opview.type.inputs)
        assert "custom_call" not in str(static)
        assert "?" not in str(static)
