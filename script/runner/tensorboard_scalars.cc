#include "script/runner/tensorboard_scalars.h"

#include <optional>

namespace rung {
namespace {

constexpr std::size_t kRecordHeader = 12;  // The length, and its checksum.
constexpr std::size_t kRecordFooter = 4;

template <typename Number>
Number read_as(std::string_view bytes) {
  Number value{};
  bytes.copy(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

// The fields of a protocol buffer message. So few of TensorBoard's are needed that naming their
// numbers is less than carrying its schemas.
class ProtoFields {
 public:
  explicit ProtoFields(std::string_view message) : rest_(message) {}

  bool next() {
    if (rest_.empty()) return false;
    const std::uint64_t key = varint(), type = key & 7;
    number = key >> 3;
    integer = type == 0 ? varint() : 0;
    const std::uint64_t size = type == 1 ? 8 : type == 5 ? 4 : type == 2 ? varint() : 0;
    bytes = rest_.substr(0, size);
    rest_.remove_prefix(bytes.size());
    return bytes.size() == size;
  }

  std::uint64_t number = 0;
  std::uint64_t integer = 0;
  std::string_view bytes;

 private:
  std::uint64_t varint() {
    std::uint64_t value = 0;
    for (int shift = 0; !rest_.empty() && shift < 64; shift += 7) {
      const auto byte = static_cast<unsigned char>(rest_[0]);
      rest_.remove_prefix(1);
      value |= std::uint64_t{byte & 0x7FU} << shift;
      if (byte < 0x80) break;
    }
    return value;
  }

  std::string_view rest_;
};

std::optional<double> scalar_in_tensor(std::string_view tensor) {
  enum { kType = 1, kContent = 4, kFloats = 5, kDoubles = 6, kFloatType = 1, kDoubleType = 2 };
  std::uint64_t type = 0;
  std::string_view data;
  for (ProtoFields field(tensor); field.next();) {
    if (field.number == kType) type = field.integer;
    if (field.number == kContent || field.number == kFloats || field.number == kDoubles)
      data = field.bytes;
  }
  if (type == kFloatType && data.size() == sizeof(float)) return read_as<float>(data);
  if (type == kDoubleType && data.size() == sizeof(double)) return read_as<double>(data);
  return std::nullopt;
}

void read_summary(std::string_view summary, Metrics& metrics) {
  enum { kValue = 1, kTag = 1, kSimpleValue = 2, kTensor = 8 };
  for (ProtoFields value(summary); value.next();) {
    std::string tag;
    std::optional<double> scalar;
    for (ProtoFields field(value.number == kValue ? value.bytes : ""); field.next();) {
      if (field.number == kTag) tag = field.bytes;
      if (field.number == kSimpleValue) scalar = read_as<float>(field.bytes);
      if (field.number == kTensor) scalar = scalar_in_tensor(field.bytes);
    }
    if (scalar) metrics[tag] = *scalar;
  }
}

}  // namespace

void read_tensorboard_scalars(std::string_view file, std::map<std::int64_t, Metrics>& steps) {
  enum { kStep = 2, kSummary = 5 };
  while (file.size() >= kRecordHeader + kRecordFooter) {
    const auto size = read_as<std::uint64_t>(file);
    if (size > file.size() - kRecordHeader - kRecordFooter) return;
    std::int64_t step = 0;
    std::string_view summary;
    for (ProtoFields field(file.substr(kRecordHeader, size)); field.next();) {
      if (field.number == kStep) step = static_cast<std::int64_t>(field.integer);
      if (field.number == kSummary) summary = field.bytes;
    }
    if (!summary.empty()) read_summary(summary, steps[step]);
    file.remove_prefix(kRecordHeader + size + kRecordFooter);
  }
}

}  // namespace rung
