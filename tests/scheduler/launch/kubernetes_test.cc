#include <gmock/gmock.h>

#include "scheduler/launch/kubernetes_objects.h"

namespace rung {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

Json pod_for(const std::string& keys, const SweepSpec::Resources& resources = {}) {
  const Json section = Json::parse(R"({"image": "i", )" + keys + "}");
  return job_object("run", "run-1",
                    KubernetesOptions::parse(Field(section), resources))["spec"]["template"];
}

TEST(KubernetesJob, AsksForWhatOneTrialNeeds) {
  const Json pod = pod_for(R"("memory": "1.5 GB")", {.ranks = 2, .cpus = 3, .gpus = 1});
  EXPECT_EQ(pod["spec"]["containers"][0]["resources"], Json::parse(R"(
      {"requests": {"cpu": "6", "memory": "1.5G"}, "limits": {"memory": "1.5G", "nvidia.com/gpu": "2"}})"));
}

TEST(KubernetesJob, SeesNoGpuUnlessItAsksForOne) {
  const auto variables = [](const std::string& keys) {
    return pod_for(keys)["spec"]["containers"][0]["env"];
  };
  EXPECT_EQ(variables(R"("cpus": 2)"),
            Json::parse(R"([{"name": "CUDA_VISIBLE_DEVICES", "value": ""}])"));
  EXPECT_EQ(variables(R"("gpus": 1)"), Json());
  EXPECT_EQ(variables(R"("pod_template": {"spec": {"containers": [
      {"resources": {"limits": {"nvidia.com/mig-1g.5gb": 1}}}]}})"),
            Json());
}

TEST(KubernetesJob, MergesTheTemplateByName) {
  const Json pod = pod_for(R"("pod_template": {
      "metadata": {"labels": {"team": "a", "app.kubernetes.io/instance": "mine"}},
      "spec": {"volumes": [{"name": "shm"}], "containers": [
          {"name": "proxy", "image": "other"},
          {"name": "main", "resources": {"requests": {"cpu": "500m"}},
           "volumeMounts": [{"name": "shm", "mountPath": "/dev/shm"}]}]}})");
  EXPECT_EQ(pod["metadata"]["labels"]["team"], "a");
  EXPECT_EQ(pod["metadata"]["labels"][kRunLabel], "run");
  EXPECT_EQ(pod["spec"]["volumes"].size(), 3U);
  const Json& containers = pod["spec"]["containers"];
  ASSERT_EQ(containers.size(), 2U);
  EXPECT_EQ(containers[0]["image"], "i");
  EXPECT_EQ(containers[0]["resources"]["requests"]["cpu"], "500m");
  EXPECT_EQ(containers[0]["volumeMounts"].back()["name"], "shm");
  EXPECT_EQ(containers[0]["volumeMounts"].size(), 2U);
}

TEST(KubernetesJob, RefusesWhatCouldNotWork) {
  for (const auto& [keys, words] : std::map<std::string, std::string>{
           {R"("memory": 16)", "such as 16Gi"},
           {R"("memory": "500m")", "such as 16Gi"},
           {R"("namespaces": "a")", "did you mean 'namespace'"},
           {R"("pod_template": {"nodeSelector": {}})", "nodeSelector"},
           {R"("pod_template": {"spec": {"restartPolicy": "Always"}})", "cannot set restartPolicy"},
           {R"("pod_template": {"spec": {"containers": [{"args": []}]}})", "cannot set args"}}) {
    EXPECT_THAT([&keys = keys] { pod_for(keys); }, ThrowsMessage<FieldError>(HasSubstr(words)));
  }
}

// What only a real kubelet, or a lost node, brings about.
TEST(KubernetesJob, TellsWhoIsToBlameForItsEnd) {
  using Phase = QueuedJob::Phase;
  struct Case {
    std::string status, state;
    Phase phase;
  };
  for (
      const Case& each : std::vector<Case>{
          {R"({"phase": "Failed", "reason": "Evicted"})", "Evicted", Phase::kTakenAway},
          {R"({"phase": "Failed", "reason": "DeadlineExceeded"})", "Failed", Phase::kTakenAway},
          {R"({"phase": "Failed", "reason": "OutOfcpu"})", "Failed", Phase::kDied},
          {R"({"phase": "Running", "conditions": [
                {"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"}]})",
           "PreemptionByScheduler", Phase::kTakenAway},
          {R"({"phase": "Running", "initContainerStatuses": [
                {"name": "fetch", "state": {"terminated": {"exitCode": 0}}}]})",
           "Running", Phase::kRunning},
          {R"({"phase": "Running", "containerStatuses": [{"name": "proxy", "state": {"running": {}}},
                {"name": "worker", "state": {"terminated": {"reason": "OOMKilled"}}}]})",
           "OOMKilled", Phase::kDied}}) {
    Json items = Json::parse(R"([{"kind": "Job", "metadata": {"name": "j"}},
                                 {"kind": "Pod", "metadata": {"ownerReferences": [{"name": "j"}]}}])");
    items[1]["status"] = Json::parse(each.status);
    const QueuedJob job = jobs_among(items, Json::array()).at(0);
    EXPECT_EQ(job.record.state, each.state);
    EXPECT_EQ(job.phase, each.phase) << each.status;
    EXPECT_EQ(job.lingers, each.phase != Phase::kRunning);
  }
}

}  // namespace
}  // namespace rung
