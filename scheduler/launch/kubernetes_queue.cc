#include "scheduler/launch/kubernetes_queue.h"

#include <chrono>
#include <thread>

#include "base/lists.h"
#include "base/process.h"
#include "base/text.h"
#include "scheduler/launch/kubernetes_objects.h"
#include "storage/checkpoints/disk.h"

namespace rung {
namespace {

// Through `timeout`, since with its own --request-timeout kubectl ignores a Pod's service account.
constexpr const char* kSecondsForKubectl = "60";
constexpr int kTimedOut = 124;

// kubectl logs each of its retries before it says what went wrong.
std::string complaint_in(std::string_view errors) {
  std::vector<std::string> lines = split_at(errors, '\n');
  std::erase_if(lines, [](const std::string& line) {
    return line.empty() || line.find_first_not_of("0123456789", 1) == 5;
  });
  return joined(lines, "\n");
}

}  // namespace

KubernetesQueue::KubernetesQueue(const SweepFolder& folder, std::string run)
    : claim_(folder, "kubernetes"),
      place_file_(folder.runtime() / "kubernetes-place"),
      run_(std::move(run)) {}

std::optional<KubernetesQueue> KubernetesQueue::find(const SweepFolder& folder) {
  const std::optional<std::string> run = JobClaim(folder, "kubernetes").inherited_name();
  if (!run) return std::nullopt;
  KubernetesQueue queue(folder, *run);
  const Json place = parse_json(read_file(queue.place_file_), queue.place_file_.string());
  queue.options_.place = {place.value("context", ""), place.value("namespace", "")};
  return queue;
}

KubernetesQueue KubernetesQueue::claim(const SweepFolder& folder, KubernetesOptions options,
                                       std::string invitation) {
  if (!find_program("kubectl", ".")) {
    throw InputError("cannot find kubectl; install it, and continue with `rung resume`.");
  }
  KubernetesQueue queue(folder, JobClaim::new_name());
  queue.options_ = std::move(options);
  queue.invitation_ = std::move(invitation);
  KubernetesOptions::Place& place = queue.options_.place;
  try {
    const Json config = Json::parse(queue.kubectl({"config", "view", "--minify", "--output=json"}));
    const Json& context = config.at("contexts").at(0);
    place.context = context.at("name");
    if (place.space.empty()) place.space = context.at("context").value("namespace", "default");
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): in a Pod there is no context.
  }
  write_file_atomically(queue.place_file_,
                        to_text({{"context", place.context}, {"namespace", place.space}}));
  queue.claim_.store(queue.run_);
  return queue;
}

std::vector<std::string> KubernetesQueue::kubectl_words() const {
  std::vector<std::string> words = {"kubectl"};
  if (!options_.place.context.empty()) words.push_back("--context=" + options_.place.context);
  if (!options_.place.space.empty()) words.push_back("--namespace=" + options_.place.space);
  return words;
}

std::string KubernetesQueue::kubectl(const std::vector<std::string>& arguments,
                                     const Json& input) const {
  std::vector<std::string> command = kubectl_words();
  command.insert(command.begin(), {"timeout", kSecondsForKubectl});
  command.insert(command.end(), arguments.begin(), arguments.end());
  // In a session of its own, since Ctrl-C must not cut short the deleting that it asks for.
  ProcessResult result =
      run_process({.command = command, .own_session = true}, input.is_null() ? "" : to_text(input));
  if (result.status.ok()) return std::move(result.output);
  if (result.status.code == kTimedOut) {
    throw Error("kubectl had no answer from the cluster within {} s", kSecondsForKubectl);
  }
  const std::string complaint = complaint_in(result.errors);
  throw Error(complaint.empty() ? "kubectl " + result.status.describe() : complaint);
}

std::string KubernetesQueue::selector() const {
  return fmt::format("--selector={}={}", kRunLabel, run_);
}

Json KubernetesQueue::get(const std::string& kinds, const std::string& selector) const {
  return parse_json(kubectl({"get", kinds, selector, "--output=json"}), "the output of kubectl")
      .at("items");
}

std::string KubernetesQueue::submit() {
  if (!has_secret_) kubectl({"create", "--filename=-"}, secret_object(run_, invitation_));
  has_secret_ = true;
  std::string name = fmt::format("{}-{}", run_, ++submitted_);
  kubectl({"create", "--filename=-"}, job_object(run_, name, options_));
  return name;
}

std::vector<QueuedJob> KubernetesQueue::list() {
  const Json items = get("jobs,pods", selector());
  return jobs_among(items, has_job_without_pod(items)
                               ? get("events", "--field-selector=reason=FailedCreate")
                               : Json::array());
}

void KubernetesQueue::cancel(const std::vector<std::string>& jobs) {
  if (jobs.empty()) return;
  std::vector<std::string> arguments = {"delete", "--ignore-not-found", "--wait=false", "jobs"};
  arguments.insert(arguments.end(), jobs.begin(), jobs.end());
  kubectl(arguments);
}

void KubernetesQueue::close() try {
  using namespace std::chrono_literals;
  kubectl({"delete", "--wait=false", "jobs", selector()});
  // By its name, so that rung needs no right to read Secrets.
  kubectl({"delete", "--ignore-not-found", "--wait=false", "secret", run_});
  for (auto pause = 100ms; pause < 5s && !get("pods", selector()).empty(); pause *= 2) {
    std::this_thread::sleep_for(pause);
  }
  claim_.remove();
  Disk().remove(place_file_);
} catch (const Error& error) {
  throw Error(
      "{}\nWhatever this sweep has left in Kubernetes can be deleted with: {} delete jobs,secrets "
      "{}",
      error.what(), joined(transformed(kubectl_words(), shell_quoted), " "), selector());
}

std::string KubernetesQueue::explain_failed_start(const JobRecord& job) const {
  return job.reason.empty() ? "" : ": " + job.reason;
}

}  // namespace rung
