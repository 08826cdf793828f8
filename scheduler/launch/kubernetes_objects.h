#pragma once

#include "scheduler/launch/job_queue.h"
#include "scheduler/launch/kubernetes_options.h"

// The objects that rung asks Kubernetes for, and what it makes of their status. Pure. `run` is the
// name that all the objects of one run of a sweep share.

namespace rung {

inline constexpr const char* kWorkerContainer = "worker";
// Its value is `run`.
inline constexpr const char* kRunLabel = "app.kubernetes.io/instance";

Json secret_object(const std::string& run, const std::string& invitation);
Json job_object(const std::string& run, const std::string& name, const KubernetesOptions& options);

// From the items of `kubectl get jobs,pods`, and of the events that tell why a Job has no Pod.
std::vector<QueuedJob> jobs_among(const Json& items, const Json& events);
// Whether there is a Job that only events could explain.
bool has_job_without_pod(const Json& items);

}  // namespace rung
