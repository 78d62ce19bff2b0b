import stablehlo_ext as sx


class Twice(sx.Kernel):
    target = "twice"
    x = sx.Operand(type="f32[n]")
    y = sx.Result(type="f32[n]")

    def decompose(self):
        return sx.Tensor(self.x) + self.x


npu = sx.Consumer("npu", supported=["chlo.erf"])
