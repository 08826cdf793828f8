#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

namespace rung::weights {

enum class Dtype {
  kBool,
  kUint8,
  kUint16,
  kUint32,
  kUint64,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kFloat16,
  kBfloat16,
  kFloat32,
  kFloat64,
  kComplex32,
  kComplex64,
  kComplex128,
  kFloat8E4m3fn,
  kFloat8E4m3fnuz,
  kFloat8E5m2,
  kFloat8E5m2fnuz,
  kFloat8E8m0fnu,
  kFloat4E2m1fnX2,
  kBcomplex32,
  kBits1x8,
  kBits2x4,
  kBits4x2,
  kBits8,
  kBits16,
};

// What each format calls a dtype. A name is empty where the format has none.
struct DtypeInfo {
  Dtype dtype;
  std::size_t size;              // Bytes per element.
  std::string_view name;         // "float32", as in torch.float32.
  std::string_view storage;      // "FloatStorage", as in torch.FloatStorage.
  std::string_view safetensors;  // "F32".
  std::string_view numpy;        // "f4".
};

const DtypeInfo& info(Dtype dtype);

// The dtype that a format calls `name`: find_dtype(&DtypeInfo::safetensors, "F32").
std::optional<Dtype> find_dtype(std::string_view DtypeInfo::* format, std::string_view name);

}  // namespace rung::weights
