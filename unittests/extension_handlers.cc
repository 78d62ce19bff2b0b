// The handlers of extension_kernels.py.
#include <algorithm>
#include <atomic>
#include <cmath>
#include <stdexcept>

#include "kernels.h"

using xla::ffi::Error;

template <typename Call>
static float Exponential(Call& call, int64_t at) {
  const int64_t i = at % call.d();
  const float bias = call.bias ? call.bias->typed_data()[i] : 0;
  return std::exp(call.x.typed_data()[at] * call.w.typed_data()[i] + bias);
}

static Error Run(Softmax call) {
  float *work = call.work->typed_data(), *total = call.total->typed_data();
  const int64_t count = call.batch() * call.d();
  std::fill_n(total, call.batch(), 0.0f);
  for (int64_t at = 0; at < count; ++at) total[at / call.d()] += work[at] = Exponential(call, at);
  for (int64_t at = 0; at < count; ++at) call.y->typed_data()[at] = work[at] / total[at / call.d()];
  return Error::Success();
}
SX_DEFINE_Softmax(t_softmax, Run);

using Stream = struct Opaque*;
static Error Launch(Softmax, Stream) { return Error::Internal("there is no GPU"); }
SX_DEFINE_STREAM_Softmax(t_softmax_cuda, Launch, Stream);

static Error Run(SoftmaxBackward call) {
  const int64_t d = call.d();
  if (call.nbytes() != 4 * d) return Error::InvalidArgument("nbytes");
  float* y = reinterpret_cast<float*>(call.work->typed_data());
  std::fill_n(call.dw->typed_data(), d, 0.0f);
  std::fill_n(call.dbias->typed_data(), d, 0.0f);
  for (int64_t row = 0; row < call.batch(); ++row) {
    const float* dy = call.dy.typed_data() + row * d;
    float dot = 0;
    for (int64_t i = 0; i < d; ++i) {
      y[i] = Exponential(call, row * d + i) / call.total.typed_data()[row];
      dot += y[i] * dy[i];
    }
    for (int64_t i = 0; i < d; ++i) {
      const float dz = y[i] * (dy[i] - dot);
      call.dx->typed_data()[row * d + i] = dz * call.w.typed_data()[i];
      call.dw->typed_data()[i] += dz * call.x.typed_data()[row * d + i];
      call.dbias->typed_data()[i] += dz;
    }
  }
  return Error::Success();
}
SX_DEFINE_SoftmaxBackward(t_softmax_backward, Run);

// It relies on the alias: it never reads `a`.
static Error Run(Pick call) {
  for (int64_t at = 0; at < call.rows() * call.k(); ++at) {
    const int64_t column = call.columns.typed_data()[at % call.k()];
    const bool is_inside = 0 <= column && column < call.n();
    call.y->typed_data()[at] *= is_inside ? call.x.typed_data()[at / call.k() * call.n() + column] : 0;
  }
  return Error::Success();
}
SX_DEFINE_Pick(t_pick, Run);

template <typename T, typename Factor>
static Error Scale(ScaleEach call) {
  for (size_t n = 0; n < call.xs.size(); ++n) {
    const T* x = call.xs.get<xla::ffi::AnyBuffer>(n)->typed_data<T>();
    T* y = (*call.ys.get<xla::ffi::AnyBuffer>(n))->typed_data<T>();
    for (int64_t i = 0; i < call.batch(); ++i) y[i] = x[i] * call.by.as<Factor>();
  }
  return Error::Success();
}
SX_DEFINE_ScaleEach(t_scale_f32, Scale<float, double>);
SX_DEFINE_ScaleEach(t_scale_s64, Scale<int64_t, int64_t>);

static Error Run(Repeat call) {
  for (int64_t at = 0; at < call.batch() * call.times(); ++at) {
    call.y->typed_data()[at] = call.x.typed_data()[at / call.times()];
  }
  return Error::Success();
}
SX_DEFINE_Repeat(t_repeat, Run);

static Error Run(Count call) {
  static std::atomic<int32_t> total;
  if (call.reset) total = 0;
  *call.total->typed_data() = total += call.n() + call.m();
  return Error::Success();
}
SX_DEFINE_Count(t_count, Run);

static Error Run(Echo call) {
  if (call.function == "throw") throw std::runtime_error("thrown by Echo");
  const float seen[] = {float(call.plan.tile.rows), float(call.plan.tile.mode == Mode::EXACT),
                        call.plan.gain,             float(call.function.size()),
                        float(call.table[2]),       float(call.doubled)};
  std::copy_n(seen, 6, call.y->typed_data());
  return Error::Success();
}
SX_DEFINE_Echo(t_echo, Run);
