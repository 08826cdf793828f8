#include "worker/attempt/supervised_attempt.h"

#include <fmt/ranges.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <algorithm>
#include <csignal>

#include "base/errors.h"
#include "base/text.h"
#include "storage/checkpoints/criteria_json.h"
#include "transfer/pieces.h"
#include "worker/attempt/reduction.h"
#include "worker/ranks/trainer_message.h"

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

v1::AttemptEnded ending_for(const std::exception_ptr& error, const CheckpointTransport& transport) {
  using Cause = v1::AttemptEnded;
  const auto ending = [](Cause::Cause cause, const std::string& why) {
    v1::AttemptEnded ended;
    ended.set_cause(cause);
    ended.set_error(why);
    return ended;
  };
  try {
    std::rethrow_exception(error);
  } catch (const StorageError& fault) {
    return ending(transport.can_blame_sweep_disk() ? Cause::STORAGE : Cause::CRASH, fault.what());
  } catch (const UnreadableFile& fault) {
    return ending(Cause::CRASH, fault.what());  // Worth another try, perhaps from another host.
  } catch (const DamagedCheckpoint& fault) {
    return ending(Cause::DAMAGED_CHECKPOINT, fault.what());
  } catch (const TransferRefused& fault) {
    return ending(Cause::INTERRUPTED, fault.what());
  } catch (const Json::exception& fault) {
    return ending(Cause::ERROR,
                  fmt::format("the trainer broke the trial protocol: {}", fault.what()));
  } catch (const std::exception& fault) {
    return ending(Cause::ERROR, fault.what());
  }
}

SupervisedAttempt::SupervisedAttempt(AttemptHost& host, CheckpointTransport& transport,
                                     const v1::Welcome& sweep, v1::Start start, int world_size)
    : host_(host),
      transport_(transport),
      store_(transport.store()),
      sweep_(sweep),
      criteria_(criteria_from_json(Json::parse(sweep.criteria()))),
      cadence_{sweep.report_every(), sweep.max_steps()},
      start_(std::move(start)),
      planner_(criteria_, sweep.checkpoint_every(), start_),
      round_(world_size),
      epoch_(start_.epoch()),
      until_(start_.until()),
      publisher_(std::make_shared<Publisher>(transport, criteria_,
                                             start_.resumes_parent() ? epoch_ + 1 : 1)),
      since_(host.now()),
      gave_error_(world_size) {
  guarded([this] {
    store_.create_trial(start_.trial(), config_file_text(Json::parse(start_.config())));
    if (epoch_ == 0 && !transport_.streams()) return begin();
    in_flight_ = 1;
    host_.in_background([&transport = transport_, start = start_] { transport.fetch(start); },
                        [this](const std::exception_ptr& error) {
                          in_flight_ = 0;
                          guarded([&] {
                            if (error) std::rethrow_exception(error);
                            if (!outcome_) begin();
                          });
                        });
  });
}

void SupervisedAttempt::begin() {
  const SweepFolder& folder = store_.folder();
  const CheckpointId resume = checkpoint_to_resume(start_);
  const auto in_steps = [this](std::int64_t count) {
    return cadence_.in_steps() ? Json(count) : Json();
  };
  const bool from_weights = epoch_ == 0 && start_.init_weights();
  host_.tell_ranks({
      {"type", "trial"},
      {"trial", start_.trial()},
      {"attempt", start_.attempt()},
      {"config", Json::parse(start_.config())},
      {"repeat", start_.repeat()},
      {"has_repeats", criteria_.repeats.has_value()},
      {"parent", start_.has_parent() ? Json(start_.parent()) : Json()},
      {"inheritable", criteria_.breeds},
      {"mutations", start_.resumes_parent() ? Json::parse(start_.mutations()) : Json::object()},
      {"may_pause", sweep_.may_pause()},
      {"seed", start_.seed()},
      {"sweep_seed", sweep_.seed()},
      {"epoch", epoch_},
      {"max_epochs", start_.max_epochs()},
      {"report_every", in_steps(cadence_.report_every)},
      {"step", in_steps(cadence_.due(epoch_))},
      {"max_steps", in_steps(cadence_.due(start_.max_epochs()))},
      {"sweep_max_steps", in_steps(cadence_.max_steps)},
      {"sparse_checkpoints", !planner_.saves_every_epoch()},
      {"background_writing", true},
      {"metric", sweep_.metric()},
      {"mode", criteria_.objectives.front().mode == Mode::kMax ? "max" : "min"},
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
  });
  has_begun_ = true;
  since_ = std::max(since_, host_.now());
}

void SupervisedAttempt::on_ranks_starting() { since_ = host_.now() + kSecondsToStart; }

void SupervisedAttempt::guarded(const std::function<void()>& step) {
  try {
    step();
  } catch (const std::exception&) {
    const v1::AttemptEnded ending = ending_for(std::current_exception(), transport_);
    end(ending.cause(), ending.error());
  }
}

void SupervisedAttempt::on_message(const v1::FromRank& event, const Json& message) {
  guarded([&] {
    const std::string type = message.at("type");
    if (type == "failed") {
      gave_error_[event.rank()] = true;
      if (message.value("storage", false)) {
        room_wanted_ = kRoomToRefuteBlame + message.value("freed", std::uint64_t{0});
      }
      const std::string stops = message.value("stops_sweep", "");
      if (!stops.empty()) stops_sweep_ = stops == "always" ? Cause::ALWAYS : Cause::IF_FIRST;
      return end(Cause::ERROR, message.at("error").get<std::string>(), event.log_tail());
    }
    if (outcome_) return;
    if (type == "attach") return accept_attachment(message);
    if (type == "disown") {
      backlog_.emplace_back(new_report(epoch_)).set_disowns(true);
      return move_on();
    }
    if (type == "written") return on_written(message.at("epoch"));
    if (type == "note") return accept_note(message.at("notes"));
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
  if (type == "ask") return pass_on_ask(messages);
  if (type != "reduce" && type != "share" && type != "report") {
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
  if (type == "report") return accept_report(messages);
  if (type == "reduce") return answer_reduction(messages);
  host_.tell_ranks({{"type", "shared"}, {"value", messages[0].at("value")}});
}

void SupervisedAttempt::pass_on_ask(const std::vector<Json>& messages) {
  v1::Ask ask;
  ask.set_group(start_.group());
  ask.set_name(messages[0].at("name").get<std::string>());
  ask.set_distribution(to_text(messages[0].at("distribution")));
  for (const Json& message : messages) {
    if (message.at("name") == ask.name()) continue;
    throw Error(
        "one rank asks for '{}' and another for {}. Every rank must ask for the same values, in "
        "the same order.",
        excerpt(ask.name()), excerpt(to_text(message["name"])));
  }
  host_.pass_on_ask(std::move(ask));
}

void SupervisedAttempt::on_answer(const v1::AskedValue& answer) {
  if (outcome_) return;
  guarded([&] {
    Json message = {{"type", "answer"}, {"value", Json::parse(answer.value())}};
    if (!answer.refusal().empty()) message["refusal"] = answer.refusal();
    host_.tell_ranks(message);
  });
}

void SupervisedAttempt::answer_reduction(const std::vector<Json>& messages) {
  Json answer = {{"type", "reduced"}, {"metrics", reduce_metrics(messages, sweep_.metric())}};
  if (!planner_.saves_every_epoch()) {
    Metrics metrics;
    for (const auto& [name, value] : answer["metrics"].items())
      metrics[name] = number_from_json(value);
    using enum SavePlanner::Need;
    const auto need = planner_.need_of(epoch_ + 1, until_, std::move(metrics));
    answer["checkpoint"] = need == kSave ? "yes" : need == kIfLast ? "if_last" : "no";
    if (need != kSave) unsaved_epoch_ = epoch_ + 1;
  }
  host_.tell_ranks(answer);
}

// Rungs lie at reports, so those must come when they are due. Only the last may come sooner.
std::int64_t SupervisedAttempt::early_step(const Json& report) {
  if (!cadence_.in_steps()) return 0;
  const std::int64_t due = cadence_.due(epoch_ + 1), step = report.value("step", due);
  if (early_step_ > 0 || step > due || step <= cadence_.due(epoch_)) {
    throw Error(
        "the trainer reported at step {}, but the sweep expects a report every {} steps, and the "
        "next at {}. Report then, or change scheduler.report_every.",
        early_step_ > 0 ? early_step_ : step, cadence_.report_every,
        early_step_ > 0 ? cadence_.due(epoch_) : due);
  }
  return early_step_ = step < due ? step : 0;
}

void SupervisedAttempt::on_written(int epoch) {
  if (epoch <= published_ || epoch > epoch_ + 1) {
    throw Error("the trainer has written epoch {}, which nobody is waiting for.", epoch);
  }
  --writers_[epoch];
  move_on();
}

void SupervisedAttempt::accept_report(const std::vector<Json>& messages) {
  const Json& message = messages.front();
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
  for (const SweepObjective& objective : criteria_.objectives) {
    if (criteria_.objectives.size() == 1 || metrics.contains(objective.metric)) continue;
    throw Error(
        "the report has no '{}', which is one of the sweep's objectives; it has [{}]. Report it in "
        "every epoch, or change `objectives` in the sweep file.",
        objective.metric, fmt::join(names, ", "));
  }
  copy_remarks(message, "warnings", *report.mutable_warnings());
  copy_remarks(message, "unsaved", *report.mutable_unsaved());
  report.set_last(message.value("last", false));
  report.set_ahead(message.value("ahead", false));
  report.set_step(early_step(message));
  ++epoch_;
  for (const Json& each : messages) {
    if (each.value("writing", false)) ++writers_[epoch_];
  }
  if (unsaved_epoch_ != epoch_) saves_under_way_.push_back(epoch_);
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

void SupervisedAttempt::accept_note(const Json& notes) {
  if (!notes.is_object()) throw Error("a note's `notes` must be a mapping of names to values.");
  if (to_text(notes).size() <= kMostNoteBytes) return host_.pass_on_note(id(), notes);
  host_.warn_user(start_.trial(), kNotesRefused);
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
  const bool is_second_save = saves_under_way_.size() > 1 && saves_under_way_.back() == epoch_;
  const bool within_reach = !is_second_save || host_.now() - flight_began_ < kSecondsToRunAhead;
  if (ranks_waiting_ && epoch_ < until_ && !is_last_ && within_reach) decide(v1::Verdict::CONTINUE);
}

void SupervisedAttempt::publish_backlog() {
  const auto unwritten = std::ranges::find_if(backlog_, [this](const v1::Report& report) {
    const auto writers = writers_.find(report.epoch());
    return writers != writers_.end() && writers->second > 0;
  });
  if (unwritten == backlog_.begin()) return;
  const auto reports = std::make_shared<std::vector<v1::Report>>(
      std::make_move_iterator(backlog_.begin()), std::make_move_iterator(unwritten));
  backlog_.erase(backlog_.begin(), unwritten);
  for (const v1::Report& report : *reports) published_ = std::max(published_, report.epoch());
  writers_.erase(writers_.begin(), writers_.upper_bound(published_));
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
  std::erase_if(saves_under_way_, [this](int epoch) { return epoch <= published_; });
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
  if (limit == 0 || !has_begun_ || ranks_waiting_ || concluded_ || host_.now() - since_ <= limit)
    return;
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
  outcome_->set_stops_sweep(stops_sweep_);
  if (!by_trainer) return;
  // Libraries report a full disk in many ways, and some crash. But only the sweep's own disk may
  // stop the sweep, and the trainer may have been writing to any.
  try {
    store_.probe(start_.trial(), room_wanted_);
  } catch (const Error& fault) {
    outcome_->set_cause(transport_.streams() ? Cause::CRASH : Cause::STORAGE);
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
