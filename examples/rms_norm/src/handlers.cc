#include <algorithm>
#include <cmath>

#include "kernels.h"

static xla::ffi::Error Forward(RmsNorm call) {
  const int64_t d = call.d();
  const float* weight = call.weight.typed_data();
  for (int64_t row = 0; row < call.batch(); ++row) {
    const float* x = call.x.typed_data() + row * d;
    float* y = call.y->typed_data() + row * d;
    float squares = 0;
    for (int64_t i = 0; i < d; ++i) squares += x[i] * x[i];
    const float scale = 1 / std::sqrt(squares / d + call.eps);
    for (int64_t i = 0; i < d; ++i) y[i] = x[i] * scale * weight[i];
    call.scale->typed_data()[row] = scale;
  }
  return xla::ffi::Error::Success();
}
SX_DEFINE_RmsNorm(rms_norm_forward, Forward);

static xla::ffi::Error Backward(RmsNormBackward call) {
  const int64_t d = call.d();
  const float* weight = call.weight.typed_data();
  float* dweight = call.dweight->typed_data();
  float* normalized = call.normalized->typed_data();
  std::fill_n(dweight, d, 0.0f);  // XLA does not clear a result's buffer.
  for (int64_t row = 0; row < call.batch(); ++row) {
    const float* x = call.x.typed_data() + row * d;
    const float* dy = call.dy.typed_data() + row * d;
    float* dx = call.dx->typed_data() + row * d;
    const float scale = call.scale.typed_data()[row];
    float dot = 0;
    for (int64_t i = 0; i < d; ++i) {
      normalized[i] = x[i] * scale;
      dot += dy[i] * weight[i] * normalized[i];
    }
    for (int64_t i = 0; i < d; ++i) {
      dx[i] = scale * (dy[i] * weight[i] - normalized[i] * dot / d);
      dweight[i] += dy[i] * normalized[i];
    }
  }
  return xla::ffi::Error::Success();
}
SX_DEFINE_RmsNormBackward(rms_norm_backward, Backward);
