"""The candidates for `--list-passes`. The bindings can look a pass up, but cannot list them."""

KNOWN_PASSES = """
bubble-down-memory-space-casts canonicalize chlo-legalize-to-high-level-mhlo chlo-legalize-to-hlo
chlo-legalize-to-stablehlo composite-fixed-point-pass control-flow-sink cse expand-hlo-tuples
generate-runtime-verification hlo-legalize-to-stablehlo inline interpreter-instrument-with-probe
loop-invariant-code-motion loop-invariant-subset-hoisting mem2reg mhlo-collapse-elementwise-map
mhlo-flatten-tuple mhlo-legalize-dot-to-dot-general mhlo-legalize-einsum-to-dot-general
mhlo-legalize-torch-index-select-to-gather mhlo-legalize-trigonometric-to-approximation
mhlo-sink-constants-to-control-flow mhlo-test-infer-shaped-type-methods
mhlo-test-materialize-broadcasts mhlo-test-unfuse-batch-norm print-ir print-op-stats
remove-dead-values sccp sdy-add-data-flow-edges sdy-add-func-data-flow-edges
sdy-aggressive-propagate sdy-apply-sharding-constraints sdy-basic-propagate sdy-close-shardings
sdy-constant-or-scalar-merger sdy-constant-or-scalar-splitter sdy-convert-global-to-local
sdy-drop-sharding-and-mesh sdy-drop-sharding-rules sdy-explicit-gather-scatter-batching
sdy-export-named-computations sdy-export-pipeline sdy-flatten-call-graph sdy-import-func-calls
sdy-import-pipeline sdy-inline-meshes sdy-insert-explicit-reshards sdy-insert-func-call-reshards
sdy-lift-inlined-meshes sdy-manual-axes-cleanup sdy-op-priority-propagate sdy-optimize-collectives
sdy-pad-for-divisibility sdy-per-instruction-partitioning sdy-populate-op-sharding-rules
sdy-pre-order-funcs sdy-propagate-sharding-from-func-to-call sdy-propagate-to-func-results
sdy-propagation-pipeline sdy-remove-all-gather-reduce-scatter-for-cmv1
sdy-remove-propagation-barriers sdy-remove-propagation-debug-info sdy-remove-sharding-groups
sdy-remove-size-one-axes sdy-remove-sub-axes-in-input-output-shardings sdy-reshard-to-collectives
sdy-resolve-permutation-factors sdy-resolve-single-device-sharding
sdy-sharding-constraint-to-reshard sdy-sharding-group-import sdy-sink-data-flow-edges
sdy-sink-func-data-flow-edges sdy-unflatten-call-graph
sdy-update-non-divisible-input-output-shardings sdy-user-priority-propagate
sdy-verify-single-mesh-consistency sdy-verify-unreduced-axes shape-legalize-to-stablehlo
snapshot-op-locations sroa stablehlo-aggressive-folder stablehlo-aggressive-simplification
stablehlo-canonicalize-dynamism stablehlo-check-shape-assertions stablehlo-compatibility-expander
stablehlo-complex-math-expander stablehlo-convert-to-signless stablehlo-legalize-composite-to-call
stablehlo-legalize-deprecated-ops stablehlo-legalize-qdq-to-quantized-op
stablehlo-legalize-quant-to-math stablehlo-legalize-quantized-op-to-qdq stablehlo-legalize-to-hlo
stablehlo-legalize-to-linalg stablehlo-legalize-to-tosa stablehlo-legalize-to-vhlo
stablehlo-prepare-for-tosa stablehlo-refine-arguments stablehlo-refine-shapes
stablehlo-target-independent-optimization stablehlo-wrap-in-composite strip-debuginfo symbol-dce
symbol-privatize topological-sort trivial-dce vhlo-legalize-to-stablehlo vhlo-to-version
view-op-graph xla-prepare-for-export xla-sdy-round-trip-import-shardy-attrs
""".split()
