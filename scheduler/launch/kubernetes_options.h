#pragma once

#include "scheduler/launch/job_size.h"

namespace rung {

// A sweep file's `launcher: {type: kubernetes, ...}`. docs/guides/cluster.md describes every
// key.
struct KubernetesOptions {
  // Where the jobs go. Either may be empty, for what kubectl would choose.
  struct Place {
    std::string context;
    std::string space;  // The namespace.
  };

  Place place;
  std::string image;
  std::string memory;  // A quantity; empty for no request.
  JobSize size;
  Json pod_template = Json::object();

  // Throws FieldError, also if a trial could never fit.
  static KubernetesOptions parse(const Field& section, const SweepSpec::Resources& resources);
  static std::vector<std::string_view> keys();
};

}  // namespace rung
