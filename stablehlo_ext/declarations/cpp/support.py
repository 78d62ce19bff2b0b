"""The part of a generated header that is the same for all kernels."""

from stablehlo_ext.declarations.signature import SIGNATURE_PREFIX

SUPPORT = f"""\
#ifndef SX_SUPPORT
#define SX_SUPPORT

#include <cstddef>
#include <cstdint>
#include <exception>
#include <optional>
#include <string_view>

#include "xla/ffi/api/ffi.h"

#ifdef _WIN32
#define SX_EXPORT extern "C" __declspec(dllexport)
#else
#define SX_EXPORT extern "C" __attribute__((visibility("default")))
#endif

// Exports a handler, and beside it the signature that `register` compares with the declaration.
#define SX_HANDLER(symbol, Binding, chain, ...)                                            \\
  SX_EXPORT const char* {SIGNATURE_PREFIX}##symbol();                                           \\
  const char* {SIGNATURE_PREFIX}##symbol() {{ return Binding::kSignature; }}                      \\
  SX_EXPORT XLA_FFI_Error* symbol(XLA_FFI_CallFrame*);                                     \\
  XLA_FFI_DEFINE_HANDLER_SYMBOL(                                                           \\
      symbol,                                                                              \\
      ([](auto... sx_values) {{                                                             \\
        return Binding::Call([](auto... sx_call) {{ return __VA_ARGS__(sx_call...); }},      \\
                             sx_values...);                                                \\
      }}),                                                                                  \\
      chain)

namespace stablehlo_ext {{

using Shape = xla::ffi::Span<const int64_t>;

// The shape of a field. It is empty for an absent operand and for a group with no members.
template <typename Buffer>
Shape ShapeOf(const Buffer& buffer) {{ return buffer.dimensions(); }}
template <typename Buffer>
Shape ShapeOf(xla::ffi::Result<Buffer> result) {{ return result->dimensions(); }}
template <typename Buffer>
Shape ShapeOf(const std::optional<Buffer>& buffer) {{ return buffer ? ShapeOf(*buffer) : Shape(); }}
inline Shape ShapeOf(const xla::ffi::RemainingArgs& group) {{
  auto first = group.get<xla::ffi::AnyBuffer>(0);
  return first.has_value() ? ShapeOf(*first) : Shape();
}}
inline Shape ShapeOf(const xla::ffi::RemainingRets& group) {{
  auto first = group.get<xla::ffi::AnyBuffer>(0);
  return first.has_value() ? ShapeOf(*first) : Shape();
}}

// The size of one dimension, or 0 if there is none. A negative index counts from the end.
inline int64_t Dimension(Shape shape, int64_t index) {{
  const int64_t rank = static_cast<int64_t>(shape.size());
  if (index < 0) index += rank;
  return 0 <= index && index < rank ? shape[static_cast<size_t>(index)] : 0;
}}

// The product of all the sizes other than the first `before` and the last `after`.
inline int64_t Product(Shape shape, size_t before, size_t after) {{
  int64_t product = 1;
  for (size_t i = before; i + after < shape.size(); ++i) product *= shape[i];
  return product;
}}

// Runs a handler. An exception becomes an error, since it would end the process inside XLA.
template <typename Function, typename... Arguments>
xla::ffi::Error Invoke(Function function, Arguments... arguments) {{
#if defined(__cpp_exceptions)
  try {{
    return function(arguments...);
  }} catch (const std::exception& error) {{
    return xla::ffi::Error::Internal(error.what());
  }} catch (...) {{
    return xla::ffi::Error::Internal("the handler threw an exception");
  }}
#else
  return function(arguments...);
#endif
}}

}}  // namespace stablehlo_ext

#endif  // SX_SUPPORT
"""

_SCALARS = {
    "PRED": "bool",
    **{f"S{bits}": f"int{bits}_t" for bits in (8, 16, 32, 64)},
    **{f"U{bits}": f"uint{bits}_t" for bits in (8, 16, 32, 64)},
    "F32": "float",
    "F64": "double",
}
_CASES = "\n".join(
    f"      case XLA_FFI_DataType_{name}: return Type(*static_cast<{type}*>(scalar->value));"
    for name, type in _SCALARS.items()
)

NUMBER = f"""\
#ifndef SX_NUMBER
#define SX_NUMBER

namespace stablehlo_ext {{

// An attribute that has the dtype of the call. It converts to double, and `as<T>()` is exact for
// that dtype, even where it is a 64-bit integer.
class Number {{
 public:
  template <typename T>
  explicit Number(T value) : real_(static_cast<double>(value)) {{
    if constexpr (std::is_integral_v<T>) bits_ = static_cast<uint64_t>(value);
  }}
  operator double() const {{ return real_; }}
  template <typename T>
  T as() const {{
    return std::is_integral_v<T> && bits_ ? static_cast<T>(*bits_) : static_cast<T>(real_);
  }}

 private:
  double real_;
  std::optional<uint64_t> bits_;
}};

}}  // namespace stablehlo_ext

template <>
struct xla::ffi::AttrDecoding<stablehlo_ext::Number> {{
  using Type = stablehlo_ext::Number;
  static std::optional<Type> Decode(XLA_FFI_AttrType type, void* attr,
                                    DiagnosticEngine& diagnostic) {{
    if (type != XLA_FFI_AttrType_SCALAR) return diagnostic.Emit("Expected a scalar attribute");
    auto* scalar = static_cast<XLA_FFI_Scalar*>(attr);
    switch (scalar->dtype) {{
{_CASES}
      default: return diagnostic.Emit("Expected a bool, an integer, a float or a double");
    }}
  }}
}};

#endif  // SX_NUMBER
"""
