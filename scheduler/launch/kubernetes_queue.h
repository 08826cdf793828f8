#pragma once

#include "scheduler/launch/job_claim.h"
#include "scheduler/launch/job_queue.h"
#include "scheduler/launch/kubernetes_options.h"

namespace rung {

// One run's Jobs in a Kubernetes namespace, and the Secret that holds their invitation, by way of
// kubectl. It keeps to the context and namespace that it began with, whatever the user switches to.
class KubernetesQueue : public JobQueue {
 public:
  // What an earlier run in this folder may have left, which is only to be closed.
  static std::optional<KubernetesQueue> find(const SweepFolder& folder);
  // Under a new name. Close what `find` gives first. Throws InputError if there is no kubectl.
  static KubernetesQueue claim(const SweepFolder& folder, KubernetesOptions options,
                               std::string invitation);

  std::string_view system() const override { return "Kubernetes"; }
  std::string submit() override;
  std::vector<QueuedJob> list() override;
  void cancel(const std::vector<std::string>& jobs) override;
  void cancel_inherited() override {}
  // Also deletes the Secret, gives the Pods a moment to go, and takes the name off the disk.
  void close() override;
  std::string explain_failed_start(const JobRecord& job) const override;

 private:
  KubernetesQueue(const SweepFolder& folder, std::string run);

  std::vector<std::string> kubectl_words() const;
  std::string kubectl(const std::vector<std::string>& arguments, const Json& input = {}) const;
  Json get(const std::string& kinds, const std::string& selector) const;
  std::string selector() const;

  JobClaim claim_;
  Path place_file_;
  std::string run_;
  KubernetesOptions options_;
  std::string invitation_;
  bool has_secret_ = false;
  int submitted_ = 0;
};

}  // namespace rung
