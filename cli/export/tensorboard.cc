#include "cli/export/tensorboard.h"

#include <array>
#include <bit>

namespace rung::cli {
namespace {

static_assert(std::endian::native == std::endian::little);

template <typename Number>
std::string little_endian(Number value) {
  const auto bytes = std::bit_cast<std::array<char, sizeof value>>(value);
  return {bytes.begin(), bytes.end()};
}

// A protocol buffer message. So few of TensorBoard's fields are needed that naming their numbers
// is less than carrying its schemas.
class ProtoMessage {
 public:
  ProtoMessage& integer(int field, std::uint64_t value) { return varint(field << 3).varint(value); }
  ProtoMessage& real(int field, double value) {
    return varint(field << 3 | 1).raw(little_endian(value));
  }
  ProtoMessage& real(int field, float value) {
    return varint(field << 3 | 5).raw(little_endian(value));
  }
  ProtoMessage& text(int field, std::string_view value) {
    return varint(field << 3 | 2).varint(value.size()).raw(value);
  }
  ProtoMessage& message(int field, const ProtoMessage& value) { return text(field, value.bytes_); }
  const std::string& bytes() const { return bytes_; }

 private:
  ProtoMessage& varint(std::uint64_t value) {
    for (; value >= 0x80; value >>= 7) bytes_ += static_cast<char>(value | 0x80);
    bytes_ += static_cast<char>(value);
    return *this;
  }
  ProtoMessage& raw(std::string_view bytes) {
    bytes_ += bytes;
    return *this;
  }

  std::string bytes_;
};

enum EventField { kWallTime = 1, kStep = 2, kFileVersion = 3, kSummary = 5 };
enum SummaryField { kSummaryValue = 1 };
enum SummaryValueField { kTag = 1, kSimpleValue = 2, kMetadata = 9 };
enum MetadataField { kPluginData = 1 };
enum PluginDataField { kPluginName = 1, kPluginContent = 2 };
enum HParamsField { kSessionStart = 3, kSessionEnd = 4 };
enum SessionStartField { kHParams = 1, kGroupName = 4, kStartTime = 5 };
enum SessionEndField { kSessionStatus = 1 };
enum SessionStatus { kSessionSucceeded = 1, kSessionFailed = 2, kSessionRunning = 3 };
enum MapEntryField { kMapKey = 1, kMapValue = 2 };
enum ValueField { kNumberValue = 2, kStringValue = 3, kBoolValue = 4 };

// CRC-32C, rotated and offset as TFRecord files want it.
std::string masked_checksum(std::string_view bytes) {
  std::uint32_t crc = ~0U;
  for (const unsigned char byte : bytes) {
    crc ^= byte;
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1) * 0x82F63B78U);
  }
  return little_endian(std::rotr(~crc, 15) + 0xA282EAD8U);
}

std::string tf_record(const ProtoMessage& event) {
  const std::string length = little_endian(std::uint64_t{event.bytes().size()});
  return length + masked_checksum(length) + event.bytes() + masked_checksum(event.bytes());
}

std::string hparams_record(double time, std::string_view tag, const ProtoMessage& content) {
  ProtoMessage plugin, value;
  plugin.text(kPluginName, "hparams").message(kPluginContent, content);
  value.text(kTag, tag).message(kMetadata, ProtoMessage().message(kPluginData, plugin));
  return tf_record(ProtoMessage()
                       .real(kWallTime, time)
                       .message(kSummary, ProtoMessage().message(kSummaryValue, value)));
}

ProtoMessage hparam_value(const Json& value) {
  if (value.is_number()) return ProtoMessage().real(kNumberValue, value.get<double>());
  if (value.is_boolean()) return ProtoMessage().integer(kBoolValue, value.get<bool>() ? 1 : 0);
  return ProtoMessage().text(kStringValue,
                             value.is_string() ? value.get<std::string>() : to_text(value));
}

SessionStatus session_status(TrialState state) {
  if (state == TrialState::kFailed) return kSessionFailed;
  const bool over = state == TrialState::kCompleted || state == TrialState::kStopped;
  return over ? kSessionSucceeded : kSessionRunning;
}

}  // namespace

std::string tensorboard_events(const Catalog& catalog, const TrialRow& trial) {
  const std::vector<AttemptRecord> attempts = catalog.attempts(trial.id);
  const double started = attempts.empty() ? 0 : attempts.front().started;
  std::string file =
      tf_record(ProtoMessage().real(kWallTime, started).text(kFileVersion, "brain.Event:2"));

  ProtoMessage start;
  for (const auto& [name, value] : trial.parameters.items()) {
    start.message(kHParams,
                  ProtoMessage().text(kMapKey, name).message(kMapValue, hparam_value(value)));
  }
  start.text(kGroupName, std::to_string(trial.id)).real(kStartTime, started);
  file += hparams_record(started, "_hparams_/session_start_info",
                         ProtoMessage().message(kSessionStart, start));

  // By epoch: at a step that goes backwards, TensorBoard drops the later ones.
  std::map<int, std::string> epochs;
  catalog.visit_reports(trial.id, [&epochs](const ReportRecord& report) {
    ProtoMessage summary;
    for (const auto& [name, value] : report.metrics) {
      summary.message(
          kSummaryValue,
          ProtoMessage().text(kTag, name).real(kSimpleValue, static_cast<float>(value)));
    }
    epochs[report.id.epoch] =
        tf_record(ProtoMessage()
                      .real(kWallTime, report.time)
                      .integer(kStep, report.step > 0 ? report.step : report.id.epoch)
                      .message(kSummary, summary));
  });
  for (const auto& [epoch, record] : epochs) file += record;

  ProtoMessage end;
  end.integer(kSessionStatus, session_status(trial.state));
  return file + hparams_record(started, "_hparams_/session_end_info",
                               ProtoMessage().message(kSessionEnd, end));
}

}  // namespace rung::cli
