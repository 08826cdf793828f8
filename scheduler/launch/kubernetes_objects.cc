#include "scheduler/launch/kubernetes_objects.h"

#include <algorithm>

#include "base/text.h"

namespace rung {
namespace {

using Phase = QueuedJob::Phase;

constexpr const char* kSecretFolder = "/var/run/rung";
constexpr const char* kSecretKey = "invitation";
// If the scheduler is killed and never resumed, its workers give up, and their Jobs then go.
constexpr const char* kWorkersPatience = "60s";
constexpr int kSecondsToKeepEndedJobs = 600;
constexpr std::size_t kLongestReason = 2000;

Json labels_of(const std::string& run) {
  return {{"app.kubernetes.io/managed-by", "rung"}, {kRunLabel, run}};
}

// Mappings are merged key by key. In lists, an entry is merged into the one of the same name, or
// for a volume mount the same path, and any other is added.
void merge_into(Json& base, const Json& more) {
  if (more.is_null()) return;
  if (base.is_object() && more.is_object()) {
    for (const auto& [key, value] : more.items()) merge_into(base[key], value);
  } else if (base.is_array() && more.is_array()) {
    for (const Json& entry : more) {
      const char* key = entry.contains("mountPath") ? "mountPath" : "name";
      const auto same = std::find_if(base.begin(), base.end(), [&](const Json& other) {
        return entry.contains(key) && other.contains(key) && other[key] == entry[key];
      });
      same == base.end() ? base.push_back(entry) : merge_into(*same, entry);
    }
  } else {
    base = more;
  }
}

Json worker_container(const std::string& name, const KubernetesOptions& options) {
  const std::string cpus = std::to_string(options.size.cpus);
  Json resources = {{"requests", {{"cpu", cpus}}}};
  if (!options.memory.empty()) {
    resources["limits"]["memory"] = resources["requests"]["memory"] = options.memory;
  }
  if (options.size.gpus > 0)
    resources["limits"]["nvidia.com/gpu"] = std::to_string(options.size.gpus);
  return {
      {"name", kWorkerContainer},
      {"image", options.image},
      {"command",
       {"rung", "worker", "--invite", fmt::format("{}/{}", kSecretFolder, kSecretKey), "--cpus",
        cpus, "--job", name, "--wait", kWorkersPatience}},
      {"resources", resources},
      {"terminationMessagePolicy", "FallbackToLogsOnError"},
      {"volumeMounts",
       Json::array({{{"name", "rung-invitation"}, {"mountPath", kSecretFolder}, {"readOnly", true}},
                    {{"name", "rung-memory"}, {"mountPath", "/dev/shm"}}})}};
}

// In an image made for CUDA, a container that asks for no GPU sees all of its node's.
void hide_gpus_unless_asked_for(Json& container) {
  const std::string resources = to_text(container["resources"]),
                    variables = to_text(container.value("env", Json()));
  for (const char* word : {"gpu", "nvidia.com/", "claims"}) {
    if (resources.find(word) != std::string::npos) return;
  }
  if (variables.find("_VISIBLE_DEVICES") != std::string::npos) return;
  container["env"].push_back({{"name", "CUDA_VISIBLE_DEVICES"}, {"value", ""}});
}

// Null if there is none.
const Json& at_path(const Json& object, const char* pointer) {
  static const Json absent;
  const Json::json_pointer path(pointer);
  return object.contains(path) ? object.at(path) : absent;
}

std::string text_at(const Json& object, const char* pointer) {
  const Json& value = at_path(object, pointer);
  return value.is_string() ? value.get<std::string>() : "";
}

// "Unschedulable: 0/3 nodes are available", from anything with a reason and a message.
std::string words_of(const Json& status) {
  const std::string reason = text_at(status, "/reason");
  const std::string message = without_trailing(text_at(status, "/message"), " \n");
  return shortened(reason.empty() || message.empty() ? reason + message : reason + ": " + message,
                   kLongestReason);
}

const Json* condition_of(const Json& object, std::string_view type, std::string_view status) {
  for (const Json& condition : at_path(object, "/status/conditions")) {
    if (text_at(condition, "/type") == type && text_at(condition, "/status") == status) {
      return &condition;
    }
  }
  return nullptr;
}

bool is_being_deleted(const Json& object) {
  return !at_path(object, "/metadata/deletionTimestamp").is_null();
}

const Json* pod_of(const Json& job, const Json& items) {
  for (const Json& item : items) {
    if (text_at(item, "/kind") == "Pod" &&
        text_at(item, "/metadata/ownerReferences/0/name") == text_at(job, "/metadata/name")) {
      return &item;
    }
  }
  return nullptr;
}

QueuedJob state_of_pod(const Json& pod) {
  const Json& status = at_path(pod, "/status");
  if (text_at(status, "/reason") == "Evicted") {
    return {{"", "Evicted", text_at(status, "/message")}, Phase::kTakenAway};
  }
  if (const Json* disruption = condition_of(pod, "DisruptionTarget", "True")) {
    return {{"", text_at(*disruption, "/reason"), text_at(*disruption, "/message")},
            Phase::kTakenAway};
  }
  if (is_being_deleted(pod)) return {{"", "Terminating", ""}, Phase::kTakenAway};

  const std::string phase = text_at(status, "/phase");
  std::string waits_for;
  for (const char* list : {"/initContainerStatuses", "/containerStatuses"}) {
    for (const Json& container : at_path(status, list)) {
      if (waits_for.empty()) waits_for = words_of(at_path(container, "/state/waiting"));
      const Json& end = at_path(container, "/state/terminated");
      const bool is_ours = text_at(container, "/name") == kWorkerContainer;
      if (end.is_null() || !(is_ours || (phase == "Failed" && end.value("exitCode", 0) != 0)))
        continue;
      const std::string last_words = words_of({{"message", text_at(end, "/message")}});
      return {{"", text_at(end, "/reason"),
               fmt::format("exit code {}{}{}", end.value("exitCode", 0),
                           last_words.empty() ? "" : ": ", last_words)},
              Phase::kDied};
    }
  }
  if (phase == "Failed" || phase == "Succeeded") {
    // A time limit is like Slurm's, and no trial's fault.
    const bool is_out_of_time = text_at(status, "/reason") == "DeadlineExceeded";
    return {{"", phase, words_of(status)}, is_out_of_time ? Phase::kTakenAway : Phase::kDied};
  }
  if (const Json* unplaced = condition_of(pod, "PodScheduled", "False")) {
    waits_for = words_of(*unplaced);
  }
  return {{"", phase, waits_for}, phase == "Running" ? Phase::kRunning : Phase::kWaiting};
}

QueuedJob state_without_pod(const Json& job, const Json& events) {
  for (const char* type : {"Failed", "FailureTarget", "Complete"}) {
    // Somebody has deleted its Pod.
    if (const Json* end = condition_of(job, type, "True")) {
      return {{"", "Failed", words_of(*end)}, Phase::kTakenAway};
    }
  }
  QueuedJob waiting{{"", "Pending", ""}, Phase::kWaiting};
  // Each event names another Pod that could not be made. Only the first is the same at every poll.
  for (const Json& event : events) {
    if (text_at(event, "/involvedObject/name") != text_at(job, "/metadata/name")) continue;
    waiting.record.reason = words_of(event);
    break;
  }
  return waiting;
}

}  // namespace

Json secret_object(const std::string& run, const std::string& invitation) {
  return {{"apiVersion", "v1"},
          {"kind", "Secret"},
          {"metadata", {{"name", run}, {"labels", labels_of(run)}}},
          {"immutable", true},
          {"stringData", {{kSecretKey, invitation}}}};
}

Json job_object(const std::string& run, const std::string& name, const KubernetesOptions& options) {
  // A container's own /dev/shm is 64 MB, which is too little for a DataLoader.
  const Json volumes =
      Json::array({{{"name", "rung-invitation"}, {"secret", {{"secretName", run}}}},
                   {{"name", "rung-memory"}, {"emptyDir", {{"medium", "Memory"}}}}});
  Json pod = {{"spec",
               {{"restartPolicy", "Never"},
                {"automountServiceAccountToken", false},
                {"containers", Json::array({worker_container(name, options)})},
                {"volumes", volumes}}}};
  merge_into(pod, options.pod_template);
  hide_gpus_unless_asked_for(pod["spec"]["containers"][0]);
  merge_into(pod["metadata"]["labels"], labels_of(run));
  return {{"apiVersion", "batch/v1"},
          {"kind", "Job"},
          {"metadata", {{"name", name}, {"labels", labels_of(run)}}},
          {"spec",
           {{"backoffLimit", 0},
            {"ttlSecondsAfterFinished", kSecondsToKeepEndedJobs},
            {"template", pod}}}};
}

std::vector<QueuedJob> jobs_among(const Json& items, const Json& events) {
  std::vector<QueuedJob> jobs;
  for (const Json& item : items) {
    if (text_at(item, "/kind") != "Job") continue;
    const Json* pod = pod_of(item, items);
    QueuedJob& job =
        jobs.emplace_back(pod != nullptr ? state_of_pod(*pod) : state_without_pod(item, events));
    if (is_being_deleted(item)) job.phase = Phase::kTakenAway;
    job.record.id = text_at(item, "/metadata/name");
    job.lingers = job.phase >= Phase::kTakenAway && !is_being_deleted(item);
  }
  return jobs;
}

bool has_job_without_pod(const Json& items) {
  return std::any_of(items.begin(), items.end(), [&](const Json& item) {
    return text_at(item, "/kind") == "Job" && pod_of(item, items) == nullptr;
  });
}

}  // namespace rung
