// args: [dense<[1.0]> : tensor<1xf32>]
// results: [dense<[[0, 16256]]> : tensor<1x2xi16>]
func.func @main(%a: tensor<?xf32>) -> tensor<?x2xi16> {
  %r = stablehlo.bitcast_convert %a : (tensor<?xf32>) -> tensor<?x2xi16>
  return %r : tensor<?x2xi16>
}
