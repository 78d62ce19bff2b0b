// A kernel for XLA's CPU client. Its headers are in jax.ffi.include_dir().

#include <cmath>
#include <cstddef>

#include "xla/ffi/api/ffi.h"

namespace ffi = xla::ffi;
using Floats = ffi::Buffer<ffi::F32>;

// `y` may be the same buffer as `x`.
static ffi::Error RmsNorm(Floats x, Floats weight, ffi::Result<Floats> y, float eps) {
  const size_t width = weight.element_count();
  for (size_t start = 0; start < x.element_count(); start += width) {
    const float* row = x.typed_data() + start;
    float squares = 0;
    for (size_t i = 0; i < width; ++i) squares += row[i] * row[i];
    const float scale = 1 / std::sqrt(squares / width + eps);
    for (size_t i = 0; i < width; ++i) {
      y->typed_data()[start + i] = row[i] * scale * weight.typed_data()[i];
    }
  }
  return ffi::Error::Success();
}

XLA_FFI_DEFINE_HANDLER_SYMBOL(
    RmsNormHandler, RmsNorm,
    ffi::Ffi::Bind().Arg<Floats>().Arg<Floats>().Ret<Floats>().Attr<float>("eps"));
