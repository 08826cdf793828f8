// Seeded sweeps in which trials outgrow their room, fault, and meet other people's processes, while
// workers and the scheduler are killed. RUNG_SCHEDULES and RUNG_FIRST_SEED are as for the
// controller's schedules, of which there are ten for each of these.

#include <gmock/gmock.h>

#include "base/random.h"
#include "tests/scheduler/service/simulated_sweep.h"

namespace rung {
namespace {

using testing::Contains;
using testing::HasSubstr;

class PackingSchedule {
 public:
  explicit PackingSchedule(std::uint64_t seed)
      : seed_(seed),
        random_(seed),
        yaml_(draw_sweep()),
        machines_(draw_machines()),
        sweep_(yaml_, program(), machines_) {}

  const std::string& yaml() const { return yaml_; }
  std::int64_t count_of(Cause cause) const { return sweep_.count_of(cause); }

  void run() {
    sweep_.run_to_end(0.25, [this] {
      check_width();
      disturb();
    });
    EXPECT_EQ(sweep_.catalog.progress().state, SweepState::kFinished)
        << sweep_.catalog.progress().note;
    for (const TrialRecord& trial : sweep_.catalog.trials()) {
      const Behaviour own = behaviour_of(sweep_.catalog.config(trial.id));
      const bool is_doomed = own.gpu_memory > 80 || own.memory > 100 || own.faults_at > 0;
      EXPECT_TRUE(is_doomed || trial.state != TrialState::kFailed)
          << "trial " << trial.id << " was blamed";
      EXPECT_EQ(trial.retries, 0);
    }
    EXPECT_THAT(sweep_.notices, testing::Not(Contains(HasSubstr("is set aside"))));
  }

 private:
  template <typename Value>
  Value one_of(std::initializer_list<Value> values) {
    return std::data(values)[random_.below(values.size())];
  }

  std::string draw_sweep() {
    const int ranks = one_of({1, 1, 1, 2});
    std::string yaml = fmt::format("seed: {}\ntrials: {}\n", seed_, 4 + random_.below(16));
    yaml += "space: {x: {uniform: [0, 1]}, size: {int: [0, 9]}}\n";
    yaml += fmt::format("resources: {{ranks: {}, gpus: {}}}\n", ranks,
                        one_of({"auto", "auto", "auto", "0.25", "1"}));
    yaml += fmt::format("scheduler: {{type: {}, max_epochs: 4}}\n",
                        one_of({"asha", "auto", "median", "none"}));
    yaml += one_of({"", "", "limits: {concurrent: 3}\n"});
    return yaml + one_of({"", "", "", "reuse_processes: false\n"});
  }

  std::vector<Machine> draw_machines() {
    std::vector<Machine> machines(1 + random_.below(2));
    for (Machine& machine : machines) {
      machine = {.cpus = one_of({2, 6, 12}),
                 .memory = 100,
                 .gpus = {79, one_of({79., 24.})},
                 .mps = random_.below(2) == 0};
    }
    machines[0].gpus[1] = 79;
    return machines;
  }

  Behaviour behaviour_of(const Json& config) const {
    Random draw(mix_seed(seed_, to_text(config)));
    const int size = config.at("size");
    Behaviour behaviour{.steps = 50 + 200 * draw.uniform(),
                        .gpu_memory = std::array{2., 2., 30., 70.}.at(size / 3),
                        .memory = draw.below(6) == 0 ? 40. : 2.,
                        .grows_at = 1 + static_cast<int>(draw.below(3))};
    const std::uint64_t fate = draw.below(30);
    if (fate == 0) behaviour.gpu_memory = 90;
    if (fate == 1) behaviour.memory = 110;
    if (fate == 2) behaviour.faults_at = 2;
    return behaviour;
  }

  SimulatedProgram program() const {
    return {{{123, 189, 193}, {123, 416, 538}}, 1, 0.5, [this](const Json& config) {
              return behaviour_of(config);
            }};
  }

  void check_width() const {
    int trials = 0;
    for (const auto& worker : sweep_.workers) {
      trials += worker->trials();
      for (int gpu = 0; gpu < 2 && sweep_.spec.resources.gpus; ++gpu) {
        EXPECT_LE(worker->trials_on(gpu) * *sweep_.spec.resources.gpus, 1);
      }
    }
    EXPECT_LE(trials, sweep_.spec.limits.concurrent);
  }

  void disturb() {
    const std::size_t machine = random_.below(machines_.size()), gpu = random_.below(2);
    double& others = sweep_.workers[machine]->others[gpu];
    const std::uint64_t event = random_.below(400);
    if (event < 8) {
      others = 0;
    } else if (event < 12 && sweep_.now < 120) {
      others = machines_[machine].gpus[gpu] * (0.3 + 0.6 * random_.uniform());
    } else if (event == 12 && sweep_.now < 120) {
      sweep_.preempt(machine);
    } else if (event == 13 && sweep_.now < 120) {
      sweep_.start_again();
    }
  }

  std::uint64_t seed_;
  Random random_;
  std::string yaml_;
  std::vector<Machine> machines_;
  SimulatedSweep sweep_;
};

TEST(PackingSchedules, BlameNoTrialForItsNeighbours) {
  std::int64_t shortages = 0, faults = 0;
  const std::uint64_t first = number_in_environment("RUNG_FIRST_SEED", 0);
  for (std::uint64_t seed = first;
       seed < first + number_in_environment("RUNG_SCHEDULES", 2000) / 10; ++seed) {
    PackingSchedule schedule(seed);
    schedule.run();
    ASSERT_FALSE(HasFailure()) << "RUNG_FIRST_SEED=" << seed << '\n' << schedule.yaml();
    shortages += schedule.count_of(Cause::kOutOfMemory);
    faults += schedule.count_of(Cause::kGpuFault);
  }
  EXPECT_GT(shortages, 0);
  EXPECT_GT(faults, 0);
}

}  // namespace
}  // namespace rung
