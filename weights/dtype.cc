#include "weights/dtype.h"

#include <algorithm>
#include <array>

namespace rung::weights {
namespace {

constexpr auto kDtypes = std::to_array<DtypeInfo>({
    {Dtype::kBool, 1, "bool", "BoolStorage", "BOOL", "b1"},
    {Dtype::kUint8, 1, "uint8", "ByteStorage", "U8", "u1"},
    {Dtype::kUint16, 2, "uint16", "", "U16", "u2"},
    {Dtype::kUint32, 4, "uint32", "", "U32", "u4"},
    {Dtype::kUint64, 8, "uint64", "", "U64", "u8"},
    {Dtype::kInt8, 1, "int8", "CharStorage", "I8", "i1"},
    {Dtype::kInt16, 2, "int16", "ShortStorage", "I16", "i2"},
    {Dtype::kInt32, 4, "int32", "IntStorage", "I32", "i4"},
    {Dtype::kInt64, 8, "int64", "LongStorage", "I64", "i8"},
    {Dtype::kFloat16, 2, "float16", "HalfStorage", "F16", "f2"},
    {Dtype::kBfloat16, 2, "bfloat16", "BFloat16Storage", "BF16", ""},
    {Dtype::kFloat32, 4, "float32", "FloatStorage", "F32", "f4"},
    {Dtype::kFloat64, 8, "float64", "DoubleStorage", "F64", "f8"},
    {Dtype::kComplex32, 4, "complex32", "", "", ""},
    {Dtype::kComplex64, 8, "complex64", "ComplexFloatStorage", "C64", "c8"},
    {Dtype::kComplex128, 16, "complex128", "ComplexDoubleStorage", "", "c16"},
    {Dtype::kFloat8E4m3fn, 1, "float8_e4m3fn", "", "F8_E4M3", ""},
    {Dtype::kFloat8E4m3fnuz, 1, "float8_e4m3fnuz", "", "F8_E4M3FNUZ", ""},
    {Dtype::kFloat8E5m2, 1, "float8_e5m2", "", "F8_E5M2", ""},
    {Dtype::kFloat8E5m2fnuz, 1, "float8_e5m2fnuz", "", "F8_E5M2FNUZ", ""},
    {Dtype::kFloat8E8m0fnu, 1, "float8_e8m0fnu", "", "F8_E8M0", ""},
    {Dtype::kFloat4E2m1fnX2, 1, "float4_e2m1fn_x2", "", "F4", ""},
    {Dtype::kBcomplex32, 4, "bcomplex32", "", "", ""},
    {Dtype::kBits1x8, 1, "bits1x8", "", "", ""},
    {Dtype::kBits2x4, 1, "bits2x4", "", "", ""},
    {Dtype::kBits4x2, 1, "bits4x2", "", "", ""},
    {Dtype::kBits8, 1, "bits8", "", "", ""},
    {Dtype::kBits16, 2, "bits16", "", "", ""},
});

static_assert(std::ranges::is_sorted(kDtypes, {}, &DtypeInfo::dtype) &&
                  static_cast<std::size_t>(kDtypes.back().dtype) + 1 == kDtypes.size(),
              "info() indexes the table by the enumerator");

}  // namespace

const DtypeInfo& info(Dtype dtype) { return kDtypes[static_cast<std::size_t>(dtype)]; }

std::optional<Dtype> find_dtype(std::string_view DtypeInfo::* format, std::string_view name) {
  const auto* found = std::ranges::find(kDtypes, name, format);
  if (name.empty() || found == kDtypes.end()) return std::nullopt;
  return found->dtype;
}

}  // namespace rung::weights
