#include "scheduler/launch/kubernetes_options.h"

#include <algorithm>
#include <array>

#include "scheduler/launch/kubernetes_objects.h"

namespace rung {
namespace {

// Kubernetes' own form, as in 16Gi, or the same with the B that other sizes in a sweep file have.
std::string parse_memory(const Field& field) {
  constexpr std::array kUnits = {"Ki", "Mi", "Gi", "Ti", "k", "M", "G", "T"};
  std::string text = field.json().is_string() ? field.text() : "";
  std::erase(text, ' ');
  if (text.ends_with('B')) text.pop_back();
  const std::size_t unit = std::min(text.find_first_not_of("0123456789."), text.size());
  if (text.find_first_of("123456789") >= unit || std::ranges::count(text, '.') > 1 ||
      std::ranges::count(kUnits, text.substr(unit)) == 0) {
    field.expected("a size with its unit, such as 16Gi or 500M");
  }
  return text;
}

void refuse_key(const Field& section, std::string_view key, std::string_view reason) {
  if (const auto field = section.find(key)) {
    field->fail(fmt::format("pod_template cannot set {}, since {}.", key, reason));
  }
}

Json parse_pod_template(const Field& section) {
  section.allow_keys({"metadata", "spec"});
  if (const auto metadata = section.find("metadata"))
    metadata->allow_keys({"labels", "annotations"});
  Json pod = section.json();
  const auto spec = section.find("spec");
  if (!spec) return pod;
  refuse_key(*spec, "restartPolicy", "rung replaces a worker itself");
  const auto containers = spec->find("containers");
  if (!containers) return pod;
  std::size_t index = 0;
  for (const Field& container : containers->elements()) {
    Json& copy = pod["spec"]["containers"][index++];
    const auto name = container.find("name");
    // Any other that has an image is a container of the user's own.
    if (name && name->text() != kWorkerContainer && container.find("image")) continue;
    refuse_key(container, "image", "the launcher's own `image` does");
    refuse_key(container, "command", "the container runs `rung worker`");
    refuse_key(container, "args", "the container runs `rung worker`");
    copy["name"] = kWorkerContainer;
  }
  return pod;
}

}  // namespace

std::vector<std::string_view> KubernetesOptions::keys() {
  return {"type", "image",  "workers", "namespace",    "context",
          "cpus", "memory", "gpus",    "pod_template", "idle_timeout"};
}

KubernetesOptions KubernetesOptions::parse(const Field& section,
                                           const SweepSpec::Resources& resources) {
  section.allow_keys(keys());
  KubernetesOptions options{.image = section.at("image").text(),
                            .size = JobSize::parse(section, resources)};
  if (options.image.empty()) section.at("image").expected("the name of an image that has rung");
  if (const auto name = section.find("context")) options.place.context = name->text();
  if (const auto name = section.find("namespace")) options.place.space = name->text();
  if (const auto memory = section.find("memory")) options.memory = parse_memory(*memory);
  if (const auto pod = section.find("pod_template"))
    options.pod_template = parse_pod_template(*pod);
  return options;
}

}  // namespace rung
