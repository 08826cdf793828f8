#include "worker/transport/code_copy.h"

#include "base/json.h"
#include "base/process.h"
#include "base/text.h"
#include "storage/checkpoints/disk.h"
#include "transfer/pieces.h"

namespace rung {
namespace {

namespace fs = std::filesystem;

constexpr int kLevelsLinkedAbove = 3;
constexpr int kMostLinksInAFolder = 5000;

void fetch_all(FileClient& file_server, v1::Place::Kind kind, const Path& folder) {
  Disk().make_folder(folder);
  const v1::Place place = place_of(kind);
  if (const auto fault = file_server.fetch(place, file_server.list(place), folder)) {
    throw Error("{} changed in the sweep folder while it was being fetched.", fault->path.string());
  }
}

// Links each entry of `theirs` that `own` lacks, and with `deep`, those of the folders in both.
void link_missing(const Path& own, const Path& theirs, bool deep) {
  std::error_code absent, taken;
  int links = 0;
  for (const fs::directory_entry& entry : fs::directory_iterator(theirs, absent)) {
    const Path name = entry.path().filename();
    if (name == "__pycache__") continue;  // It would be of other code.
    if (deep && fs::is_directory(own / name)) link_missing(own / name, entry.path(), deep);
    fs::create_symlink(entry.path(), own / name, taken);
    if (!deep && ++links == kMostLinksInAFolder) return;
  }
}

// The folders above are linked too, for paths such as ../data.
void link_data(Path own, Path theirs, const Path& top) {
  link_missing(own, theirs, true);
  for (int level = 0; level < kLevelsLinkedAbove && own != top; ++level) {
    link_missing(own = own.parent_path(), theirs = theirs.parent_path(), false);
  }
}

void require_inputs(const v1::Welcome& sweep, const Path& workdir, const Path& data) {
  for (const FileRecord& input : to_records(sweep.inputs())) {
    const std::string place = (data / input.name).lexically_normal();
    if (!fs::is_regular_file(workdir / input.name)) {
      throw Error("this host lacks the sweep's data file {}, which is not sent; copy it there{}.",
                  place,
                  Path(input.name).is_absolute()
                      ? ""
                      : fmt::format(", or name the folder that holds {} with --data", input.name));
    }
    if (sample_file(workdir, input.name) != input) {
      throw Error("this host's {} is not the data that the sweep began with; copy it again.",
                  place);
    }
  }
}

// Makes words that name the sweep file's folder by its whole path name the copy instead.
void move_paths(v1::Welcome& sweep, const Path& workdir) {
  const std::string old_place = (Path(sweep.workdir()) / "").string();
  if (old_place == "/") return;
  const auto moved = [&](const std::string& word) {
    return word.starts_with(old_place) ? (workdir / word.substr(old_place.size())).string() : word;
  };
  for (std::string& word : *sweep.mutable_command()) word = moved(word);
  if (sweep.script().empty()) return;
  Json script = Json::parse(sweep.script());
  for (Json& word : script["section"]["run"]) {
    if (word.is_string()) word = moved(word);
  }
  sweep.set_script(to_text(script));
}

// A function sweep's command names the Python that stored it, by a path that means nothing here.
void prepare_function(v1::Welcome& sweep, const SweepFolder& folder) {
  if (!find_program(sweep.command(0), sweep.workdir())) sweep.set_command(0, "python3");
  ProcessOptions check{.command = {sweep.command().begin(), sweep.command().end()},
                       .folder = sweep.workdir(),
                       .environment = {{"RUNG_SWEEP_DIR", folder.root().string()}}};
  check.command.emplace_back("--check");
  const ProcessResult result = run_process(check);
  if (result.status.ok()) return;
  const std::string why = without_trailing(result.errors, "\n");
  throw Error(why.empty() ? "loading the function " + result.status.describe() : why);
}

}  // namespace

v1::Welcome copy_code(FileClient& file_server, v1::Welcome sweep, const CodeCopyOptions& options) {
  const Path original = sweep.workdir();
  const Path workdir =
      original.has_relative_path() ? options.root / original.relative_path() : options.root;
  const Path data = options.data.value_or(original);
  fetch_all(file_server, v1::Place::CODE, workdir);
  fetch_all(file_server, v1::Place::SWEEP_FILES, options.sweep_files);
  link_data(workdir, data, options.root);
  require_inputs(sweep, workdir, data);
  move_paths(sweep, workdir);
  sweep.set_workdir(workdir.string());
  const SweepFolder folder(options.sweep_files);
  if (fs::exists(folder.function()) && !sweep.command().empty()) prepare_function(sweep, folder);
  return sweep;
}

}  // namespace rung
