#include "dashboard/posted_command.h"

#include "base/errors.h"
#include "base/text.h"
#include "base/yaml/document.h"

namespace rung {
namespace {

// The JSON library would round 1.5 to a trial's id, and take `true` for one.
TrialId trial_in(const Json& id) {
  if (!id.is_number_integer()) throw InputError("{} is no trial's id.", excerpt(to_text(id)));
  return id;
}

std::vector<TrialId> trials_in(const Json& request) {
  std::vector<TrialId> trials;
  for (const Json& id : request.at("trials")) trials.push_back(trial_in(id));
  return trials;
}

AddTrial trial_to_add(const Json& request) {
  AddTrial command{.from = trial_in(request.at("from"))};
  for (const auto& [name, text] : request.at("values").items())
    command.values[name] = YamlDocument::parse(text.get<std::string>(), excerpt(name)).json();
  return command;
}

}  // namespace

SteeringCommand posted_command(std::string_view action, std::string_view body) {
  const Json request = parse_json(body, "the request");
  try {
    if (action == "stop") return StopTrials{trials_in(request)};
    if (action == "exclude") return ExcludeTrials{trials_in(request), request.at("undo")};
    if (action == "add") return trial_to_add(request);
    if (action == "set") return ChangeSettings{request.at("assignments")};
  } catch (const Json::exception&) {
    throw InputError("the request lacks what '{}' needs.", action);
  }
  throw InputError("there is no action '{}'.", excerpt(action));
}

}  // namespace rung
