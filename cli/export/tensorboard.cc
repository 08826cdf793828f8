#include "cli/export/tensorboard.h"

#include <array>
#include <bit>

#include "proto/formats/message_arena.h"
#include "proto/formats/tensorboard.upb.h"

namespace rung::cli {
namespace {

static_assert(std::endian::native == std::endian::little);

template <typename Number>
std::string little_endian(Number value) {
  const auto bytes = std::bit_cast<std::array<char, sizeof value>>(value);
  return {bytes.begin(), bytes.end()};
}

// CRC-32C, rotated and offset as TFRecord files want it.
std::string masked_checksum(std::string_view bytes) {
  std::uint32_t crc = ~0U;
  for (const unsigned char byte : bytes) {
    crc ^= byte;
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1) * 0x82F63B78U);
  }
  return little_endian(std::rotr(~crc, 15) + 0xA282EAD8U);
}

struct TensorBoardEvent {
  explicit TensorBoardEvent(double time) { tb_Event_set_wall_time(message, time); }

  tb_Value* add_value(std::string_view tag) const {
    tb_Value* value = tb_Summary_add_value(tb_Event_mutable_summary(message, arena), arena);
    tb_Value_set_tag(value, arena.copy(tag));
    return value;
  }

  std::string tf_record() const {
    const std::string bytes(arena.bytes_of(message, tb_Event_serialize));
    const std::string length = little_endian(std::uint64_t{bytes.size()});
    return length + masked_checksum(length) + bytes + masked_checksum(bytes);
  }

  MessageArena arena;
  tb_Event* message = tb_Event_new(arena);
};

std::string hparams_record(double time, std::string_view tag, const tb_Session* session) {
  const TensorBoardEvent event(time);
  const MessageArena& arena = event.arena;
  tb_Plugin* plugin =
      tb_Metadata_mutable_plugin(tb_Value_mutable_metadata(event.add_value(tag), arena), arena);
  tb_Plugin_set_name(plugin, arena.copy("hparams"));
  tb_Plugin_set_content(plugin, arena.copy(arena.bytes_of(session, tb_Session_serialize)));
  return event.tf_record();
}

std::string session_start_record(double time, const TrialRow& trial) {
  const MessageArena arena;
  tb_Session* session = tb_Session_new(arena);
  tb_Start* start = tb_Session_mutable_start(session, arena);
  tb_Start_set_group_name(start, arena.copy(std::to_string(trial.id)));
  tb_Start_set_time(start, time);
  for (const auto& [name, value] : trial.parameters.items()) {
    tb_HParam* hparam = tb_Start_add_hparams(start, arena);
    tb_HParam_set_name(hparam, arena.copy(name));
    tb_Scalar* scalar = tb_HParam_mutable_value(hparam, arena);
    if (value.is_number()) {
      tb_Scalar_set_number(scalar, value.get<double>());
    } else if (value.is_boolean()) {
      tb_Scalar_set_flag(scalar, value.get<bool>());
    } else {
      tb_Scalar_set_text(scalar, arena.copy(plain_text(value)));
    }
  }
  return hparams_record(time, "_hparams_/session_start_info", session);
}

std::string session_end_record(double time, TrialState state) {
  const bool over = state == TrialState::kCompleted || state == TrialState::kStopped;
  const auto status = over ? tb_End_SUCCESS : tb_End_RUNNING;
  const MessageArena arena;
  tb_Session* session = tb_Session_new(arena);
  tb_End_set_status(tb_Session_mutable_end(session, arena),
                    state == TrialState::kFailed ? tb_End_FAILURE : status);
  return hparams_record(time, "_hparams_/session_end_info", session);
}

}  // namespace

std::string tensorboard_events(const Catalog& catalog, const TrialRow& trial) {
  const std::vector<AttemptRecord> attempts = catalog.attempts(trial.id);
  const double started = attempts.empty() ? 0 : attempts.front().started;
  const TensorBoardEvent version(started);
  tb_Event_set_file_version(version.message, version.arena.copy("brain.Event:2"));
  std::string file = version.tf_record() + session_start_record(started, trial);

  // By epoch: at a step that goes backwards, TensorBoard drops the later ones.
  std::map<int, std::string> epochs;
  catalog.visit_reports(trial.id, [&epochs](const ReportRecord& report) {
    const TensorBoardEvent event(report.time);
    tb_Event_set_step(event.message, report.step > 0 ? report.step : report.id.epoch);
    for (const auto& [name, value] : report.metrics)
      tb_Value_set_simple_value(event.add_value(name), static_cast<float>(value));
    epochs[report.id.epoch] = event.tf_record();
  });
  for (const auto& [epoch, record] : epochs) file += record;
  return file + session_end_record(started, trial.state);
}

}  // namespace rung::cli
