#include "worker/supervised_attempt.h"

#include <fmt/ranges.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <algorithm>
#include <csignal>

#include "base/errors.h"
#include "base/text.h"
#include "worker/reduction.h"
#include "worker/trainer_message.h"

namespace rung {
namespace {

// When one rank dies, its peers throw, and either may be heard of first.
constexpr double kSecondsToSettle = 0.25;
constexpr double kSecondsToRunAhead = 0.02;
constexpr double kSecondsToStart = 30;
constexpr std::size_t kLongestError = 2000;
constexpr int kMostRemarks = 20;
// A trainer that blames the disk may have freed a little of it while it failed.
constexpr std::uint64_t kRoomToRefuteBlame = 64 << 20;

int free_port() {
  const Descriptor socket(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_in address{.sin_family = AF_INET};
  socklen_t size = sizeof address;
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  if (::bind(socket.get(), generic, size) != 0 ||
      ::getsockname(socket.get(), generic, &size) != 0) {
    throw_file_error("find", "a free port", errno);
  }
  return ntohs(address.sin_port);
}

std::string last_line(std::string_view text) {
  text = text.substr(0, text.find_last_not_of(" \r\n") + 1);
  return std::string(text.substr(text.rfind('\n') + 1));
}

void copy_remarks(const Json& message, const char* key,
                  google::protobuf::RepeatedPtrField<std::string>& remarks) {
  for (const Json& remark : message.value(key, Json::array())) {
    if (remarks.size() == kMostRemarks) return;
    remarks.Add(shortened(remark.get<std::string>(), kLongestError));
  }
}

}  // namespace

SupervisedAttempt::SupervisedAttempt(AttemptHost& host, const CheckpointStore& store,
                                     const v1::Welcome& sweep, v1::Start start, int world_size)
    : host_(host),
      store_(store),
      sweep_(sweep),
      start_(std::move(start)),
      round_(world_size),
      epoch_(start_.epoch()),
      until_(start_.until()),
      publisher_(std::make_shared<Publisher>(store, sweep)),
      since_(host.now()),
      gave_error_(world_size) {
  guarded([this] {
    store_.create_trial(start_.trial(), to_text(Json::parse(start_.config()), 2) + '\n');
    if (epoch_ == 0) return begin();
    const auto fault = std::make_shared<std::optional<FileFault>>();
    std::vector<FileRecord> files;
    for (const v1::File& file : start_.resume_files()) {
      files.push_back({file.name(), file.size(), file.checksum()});
    }
    const Path folder =
        store_.folder().checkpoint({{start_.trial(), start_.resume_attempt()}, epoch_});
    in_flight_ = 1;
    host_.in_background([=] { *fault = find_fault(folder, files); },
                        [this, fault](const std::exception_ptr& error) {
                          in_flight_ = 0;
                          guarded([&] {
                            if (error) std::rethrow_exception(error);
                            if (*fault) end(Cause::DAMAGED_CHECKPOINT, (*fault)->describe());
                            if (!outcome_) begin();
                          });
                        });
  });
}

void SupervisedAttempt::begin() {
  const SweepFolder& folder = store_.folder();
  const CheckpointId resume{{start_.trial(), start_.resume_attempt()}, epoch_};
  const bool from_weights = epoch_ == 0 && start_.init_weights();
  host_.tell_ranks({
      {"type", "trial"},
      {"trial", start_.trial()},
      {"attempt", start_.attempt()},
      {"config", Json::parse(start_.config())},
      {"seed", start_.seed()},
      {"sweep_seed", sweep_.seed()},
      {"epoch", epoch_},
      {"max_epochs", start_.max_epochs()},
      {"metric", sweep_.metric()},
      {"mode", !sweep_.objectives().empty() && sweep_.objectives(0).maximise() ? "max" : "min"},
      {"resume_dir", epoch_ > 0 ? Json(folder.checkpoint(resume).string()) : Json()},
      {"init_weights", from_weights ? Json(folder.init_weights().string()) : Json()},
      {"checkpoint_dir", store_.stage({id(), epoch_ + 1}).string()},
      {"audit", sweep_.audit()},
      {"sweep_dir", folder.root().string()},
      {"environment",
       {{"MASTER_ADDR", start_.master_address()},
        {"MASTER_PORT", std::to_string(free_port())},
        {"TORCHELASTIC_RESTART_COUNT", "0"}}},
      {"trainer", Json::parse(start_.trainer())},
      {"script", sweep_.script().empty() ? Json() : Json::parse(sweep_.script())},
  });
  since_ = std::max(since_, host_.now());
}

void SupervisedAttempt::on_ranks_starting() { since_ = host_.now() + kSecondsToStart; }

void SupervisedAttempt::guarded(const std::function<void()>& step) {
  try {
    step();
  } catch (const StorageError& error) {
    end(Cause::STORAGE, error.what());
  } catch (const UnreadableFile& error) {
    end(Cause::CRASH, error.what());  // Worth another try, perhaps from another host.
  } catch (const Json::exception& error) {
    end(Cause::ERROR, fmt::format("the trainer broke the trial protocol: {}", error.what()));
  } catch (const std::exception& error) {
    end(Cause::ERROR, error.what());
  }
}

void SupervisedAttempt::on_message(const v1::FromRank& event, const Json& message) {
  guarded([&] {
    const std::string type = message.at("type");
    if (type == "failed") {
      gave_error_[event.rank()] = true;
      if (message.value("storage", false)) room_wanted_ = kRoomToRefuteBlame;
      return end(Cause::ERROR, message.at("error").get<std::string>(), event.log_tail());
    }
    if (outcome_) return;
    if (type == "attach") return accept_attachment(message);
    if (type == "warning") {
      return host_.warn_user(start_.trial(),
                             shortened(message.at("text").get<std::string>(), kLongestError));
    }
    if (ranks_waiting_ || !round_[event.rank()].is_null()) {
      throw Error("rank {} sent '{}' without waiting for an answer.", event.rank(), type);
    }
    round_[event.rank()] = message;
    for (std::size_t rank = 0; rank < round_.size(); ++rank) {
      if (round_[rank].is_null() || round_[rank]["type"] == type) continue;
      throw Error(
          "the ranks are out of step after epoch {}: rank {} sent '{}' and rank {} '{}'. "
          "Every rank must report every epoch, and leave the loop at the same one.",
          epoch_, event.rank(), type, rank, round_[rank]["type"].get<std::string>());
    }
    if (std::ranges::none_of(round_, &Json::is_null)) {
      on_round(std::exchange(round_, std::vector<Json>(round_.size())));
    }
  });
}

void SupervisedAttempt::on_round(const std::vector<Json>& messages) {
  const std::string type = messages[0]["type"];
  if (type == "done") return end(Cause::FINISHED, "");
  if (type != "reduce" && type != "report") {
    throw Error("the trainer sent the unknown message '{}'.", type);
  }
  if (concluded_) throw Error("the trainer reported after it was told to pause or stop.");
  for (const Json& message : messages) {
    if (message.value("last", false) != messages[0].value("last", false)) {
      throw Error(
          "only some ranks left the loop at epoch {}. Decide on what trial.report returns, which "
          "is the same on every rank.",
          epoch_ + 1);
    }
    if (message.at("epoch") == epoch_ + 1) continue;
    throw Error("the trainer reported epoch {} where {} was due.", to_text(message["epoch"]),
                epoch_ + 1);
  }
  if (type == "report") return accept_report(messages[0]);
  host_.tell_ranks({{"type", "reduced"}, {"metrics", reduce_metrics(messages)}});
}

void SupervisedAttempt::accept_report(const Json& message) {
  const Json& metrics = message.at("metrics");
  if (metrics.size() > kMostMetrics) {
    throw Error("the report has {} metrics; the limit is {}.", metrics.size(), kMostMetrics);
  }
  v1::Report report = new_report(epoch_ + 1);
  std::vector<std::string> names;
  for (const auto& [name, value] : metrics.items()) {
    (*report.mutable_metrics())[names.emplace_back(name)] = number_from_json(value);
  }
  if (!metrics.contains(sweep_.metric())) {
    throw Error(
        "the report has no '{}', which is the sweep's metric; it has [{}]. Report it, or "
        "change `metric` in the sweep file.",
        sweep_.metric(), fmt::join(names, ", "));
  }
  copy_remarks(message, "warnings", *report.mutable_warnings());
  copy_remarks(message, "unsaved", *report.mutable_unsaved());
  report.set_last(message.value("last", false));
  ++epoch_;
  is_last_ = report.last();
  backlog_.push_back(std::move(report));
  ranks_waiting_ = true;
  move_on();
}

void SupervisedAttempt::accept_attachment(const Json& message) {
  const int epoch = message.at("epoch");
  const Path folder = Path(message.at("folder").get<std::string>()).lexically_normal();
  if (epoch <= start_.epoch() || epoch > epoch_ || ranks_waiting_ ||
      !folder.string().starts_with((store_.folder().scratch() / "").string())) {
    throw Error("the trainer cannot attach {} to epoch {} now.", folder.string(), epoch);
  }
  backlog_.emplace_back(new_report(epoch)).set_attached(folder.string());
  move_on();
}

v1::Report SupervisedAttempt::new_report(int epoch) const {
  v1::Report report;
  report.set_group(start_.group());
  report.set_trial(start_.trial());
  report.set_attempt(start_.attempt());
  report.set_epoch(epoch);
  return report;
}

void SupervisedAttempt::move_on() {
  if (in_flight_ == 0) publish_backlog();
  const bool within_reach = backlog_.empty() || host_.now() - flight_began_ < kSecondsToRunAhead;
  if (ranks_waiting_ && epoch_ < until_ && !is_last_ && within_reach) decide(v1::Verdict::CONTINUE);
}

void SupervisedAttempt::publish_backlog() {
  const auto reports = std::make_shared<std::vector<v1::Report>>(std::exchange(backlog_, {}));
  in_flight_ = reports->size();
  flight_began_ = host_.now();
  host_.in_background([publisher = publisher_, reports] { publisher->publish(*reports); },
                      [this, reports](const std::exception_ptr& error) {
                        if (error) {
                          in_flight_ = 0;
                          backlog_.clear();
                          outcome_.reset();  // Whatever else has happened since, this came first.
                          return guarded([&] { std::rethrow_exception(error); });
                        }
                        for (v1::Report& report : *reports) host_.tell_scheduler(std::move(report));
                      });
}

void SupervisedAttempt::on_verdict(const v1::Verdict& verdict) {
  if (--in_flight_ > 0) return;  // The verdict on the last of them says it all.
  until_ = verdict.until();
  guarded([&] {
    if (verdict.action() == v1::Verdict::REFUSE) {
      backlog_.clear();
      end(Cause::INTERRUPTED, "a later attempt has taken over");
    } else if (!backlog_.empty()) {
      move_on();
    } else if (ranks_waiting_) {
      decide(verdict.action());
    }
  });
}

void SupervisedAttempt::decide(v1::Verdict::Action action) {
  ranks_waiting_ = false;
  since_ = host_.now();
  if (outcome_) return;
  concluded_ = action != v1::Verdict::CONTINUE;
  Json decision = {{"type", "decision"}};
  decision["action"] = !concluded_ ? "continue" : action == v1::Verdict::PAUSE ? "pause" : "stop";
  if (!concluded_) decision["checkpoint_dir"] = store_.stage({id(), epoch_ + 1}).string();
  host_.tell_ranks(decision);
}

void SupervisedAttempt::on_exit(const v1::FromRank& event, bool greeted) {
  if (gave_error_[event.rank()]) return;
  const ExitStatus status{event.exit().code(), event.exit().signal()};
  const std::string who = round_.size() > 1 ? fmt::format("rank {}", event.rank()) : "the trainer";
  const std::string words = last_line(event.log_tail());
  if (!outcome_) config_unseen_ = !greeted;
  if (greeted || status.signal != 0) {
    const bool done = concluded_ && status.ok();
    end(done ? Cause::INTERRUPTED : Cause::CRASH, fmt::format("{} {}", who, status.describe()),
        event.log_tail());
  } else if (status.ok()) {
    end(Cause::ERROR, "the command ended without running a trial; have it call rung.main(train).",
        event.log_tail());
  } else {
    end(Cause::ERROR,
        fmt::format("the command {} before its first trial{}{}", status.describe(),
                    words.empty() ? "" : ": ", words),
        event.log_tail());
  }
}

void SupervisedAttempt::on_tick() {
  const double limit = sweep_.epoch_timeout();
  if (limit == 0 || ranks_waiting_ || concluded_ || host_.now() - since_ <= limit) return;
  end(Cause::TIMEOUT, fmt::format("epoch {} took longer than limits.epoch_timeout ({})", epoch_ + 1,
                                  format_duration(limit)));
}

void SupervisedAttempt::end(Cause::Cause cause, std::string_view error,
                            const std::string& log_tail) {
  const bool by_trainer = cause == Cause::ERROR || cause == Cause::CRASH;
  if (outcome_) {
    const bool explains = (outcome_->cause() == Cause::ERROR && cause == Cause::CRASH) ||
                          cause == Cause::PREEMPTED || cause == Cause::STORAGE;
    if (host_.now() >= settled_at_ || !explains) return;
  } else {
    // A signal from outside may be about to reach the worker too.
    const bool unclear = by_trainer && (round_.size() > 1 || cause == Cause::CRASH);
    settled_at_ = host_.now() + (unclear ? kSecondsToSettle : 0);
  }
  outcome_.emplace();
  outcome_->set_group(start_.group());
  outcome_->set_cause(cause);
  outcome_->set_error(shortened(error, kLongestError));
  outcome_->set_log_tail(log_tail);
  outcome_->set_config_unseen(config_unseen_);
  if (!by_trainer) return;
  // Libraries report a full disk in many ways, and some crash. But only the sweep's own disk may
  // stop the sweep, and the trainer may have been writing to any.
  try {
    store_.probe(start_.trial(), room_wanted_);
  } catch (const Error& fault) {
    outcome_->set_cause(Cause::STORAGE);
    outcome_->set_error(fault.what());
  }
}

bool SupervisedAttempt::has_failed() const {
  return outcome_ && outcome_->cause() != Cause::FINISHED && host_.now() >= settled_at_;
}

std::optional<v1::AttemptEnded> SupervisedAttempt::outcome() const {
  return in_flight_ > 0 || host_.now() < settled_at_ ? std::nullopt : outcome_;
}

}  // namespace rung
