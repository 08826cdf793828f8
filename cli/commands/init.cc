#include <fmt/format.h>

#include <array>

#include "base/errors.h"
#include "base/files.h"
#include "cli/command.h"
#include "cli/render/sweep_text.h"

namespace rung::cli {
namespace {

constexpr std::string_view kStarterScript =
    R"("""Fits a line to noisy points. It needs nothing but rung, so that it runs at once.

    rung run sweep.yaml       tries many configurations
    python train.py lr=0.01   tries one, without a sweep

To tune your own model, keep the shape of train() and replace the rest.
"""

import random

import rung

# Load data out here: one process runs trial after trial.
noise = random.Random(0)
points = [(x / 100, 3 * x / 100 + 1 + noise.gauss(0, 0.1)) for x in range(-100, 100)]
training, validation = points[::2], points[1::2]


class Line:
    """Stands in for a torch.nn.Module: rung saves anything that has these two methods."""

    slope = offset = 0.0

    def state_dict(self):
        return {"slope": self.slope, "offset": self.offset}

    def load_state_dict(self, state):
        self.slope, self.offset = state["slope"], state["offset"]


def train(trial):
    # trial.config has a value for each name under `space` in sweep.yaml.
    lr, decay = trial.config["lr"], trial.config["decay"]
    model = Line()

    # rung may pause the trial after any epoch and go on later, so name here all that changes as it
    # trains. With PyTorch: trial.epochs(model=model, optimizer=optimizer).
    for _epoch in trial.epochs(model=model):
        for x, y in random.sample(training, len(training)):
            error = model.slope * x + model.offset - y
            model.slope -= lr * (error * x + decay * model.slope)
            model.offset -= lr * error

        errors = [(model.slope * x + model.offset - y) ** 2 for x, y in validation]
        # Once in each epoch. This also saves the model.
        trial.report({"val_loss": sum(errors) / len(errors)})


# The defaults are for whatever the sweep, or the command line, leaves out.
rung.main(train, defaults={"lr": 0.02, "decay": 0.0})
)";

constexpr std::string_view kStarterSweep = R"(# Run it with: rung run sweep.yaml
command: [python, train.py]

# Trials are ranked by this name in trial.report().
metric: val_loss
mode: min

# Each trial draws one value for each name, and finds them in trial.config.
trials: 18
space:
  lr: {loguniform: [1e-4, 0.03]}
  decay: {choice: [0, 0.01, 0.1]}

# rung learns which values to try next, and which trials to stop before max_epochs.
search: auto
scheduler: {type: auto, max_epochs: 9}

# What each trial needs. As many run at once as fit.
resources: {cpus: 1, gpus: auto}
)";

int write_starter(const Path& folder) {
  const std::array files{std::pair{folder / "train.py", kStarterScript},
                         std::pair{folder / "sweep.yaml", kStarterSweep}};
  std::error_code error;
  for (const auto& [path, text] : files) {
    if (exists(symlink_status(path, error))) {
      throw InputError("{} exists already; name another folder, as in: rung init first-sweep",
                       path_text(path));
    }
  }
  if (!folder.empty() && !create_directories(folder, error) && error) {
    throw InputError("cannot make the folder {}: {}.", path_text(folder), error.message());
  }
  for (const auto& [path, text] : files) write_file_atomically(path, text);
  fmt::print("Wrote {} and {}. Next:\n\n  rung run {}\n  rung best runs/sweep\n",
             path_text(files[0].first), path_text(files[1].first), path_argument(files[1].first));
  return kSuccess;
}

void define_init(Command& command) {
  auto& folder = command.make_options<std::string>();
  command.option("DIR", "", folder, "The folder to write in (default: the current one)");
  command.action([&folder] { return write_starter(folder); });
}

const CommandEntry kInitEntry{Section::kRun, "init", "Write a small script and a sweep of it",
                              &define_init};

}  // namespace
}  // namespace rung::cli
