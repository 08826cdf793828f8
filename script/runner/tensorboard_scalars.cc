#include "script/runner/tensorboard_scalars.h"

#include <cstring>
#include <optional>
#include <span>

#include "proto/formats/message_arena.h"
#include "proto/formats/tensorboard.upb.h"

namespace rung {
namespace {

constexpr std::size_t kRecordHeader = 12;  // The length, and its checksum.
constexpr std::size_t kRecordFooter = 4;

template <typename Number>
Number read_as(const char* bytes) {
  Number value{};
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

// `list` is the generated accessor of the field that holds values of this type.
template <typename Number>
std::optional<double> only_number_in(const tb_Tensor* tensor, auto list) {
  std::size_t count = 0;
  if (const Number* values = list(tensor, &count); count == 1) return *values;
  const upb_StringView content = tb_Tensor_content(tensor);
  if (content.size == sizeof(Number)) return read_as<Number>(content.data);
  return std::nullopt;
}

std::optional<double> scalar_in(const tb_Value* value) {
  if (tb_Value_has_simple_value(value)) return tb_Value_simple_value(value);
  const tb_Tensor* tensor = tb_Value_tensor(value);
  const int type = tensor != nullptr ? tb_Tensor_dtype(tensor) : 0;
  if (type == tb_Tensor_FLOAT) return only_number_in<float>(tensor, tb_Tensor_floats);
  if (type == tb_Tensor_DOUBLE) return only_number_in<double>(tensor, tb_Tensor_doubles);
  return std::nullopt;
}

void read_event(std::string_view record, std::map<std::int64_t, Metrics>& steps) {
  const MessageArena arena;
  const tb_Event* event = tb_Event_parse_ex(record.data(), record.size(), nullptr,
                                            kUpb_DecodeOption_AliasString, arena);
  if (event == nullptr || !tb_Event_has_summary(event)) return;
  std::size_t count = 0;
  const tb_Value* const* values = tb_Summary_value(tb_Event_summary(event), &count);
  for (const tb_Value* value : std::span(values, count)) {
    Metrics& metrics = steps[tb_Event_step(event)];
    const upb_StringView tag = tb_Value_tag(value);
    if (const auto scalar = scalar_in(value)) metrics[{tag.data, tag.size}] = *scalar;
  }
}

}  // namespace

void read_tensorboard_scalars(std::string_view file, std::map<std::int64_t, Metrics>& steps) {
  while (file.size() >= kRecordHeader + kRecordFooter) {
    const auto size = read_as<std::uint64_t>(&file.front());
    if (size > file.size() - kRecordHeader - kRecordFooter) return;
    read_event(file.substr(kRecordHeader, size), steps);
    file.remove_prefix(kRecordHeader + size + kRecordFooter);
  }
}

}  // namespace rung
