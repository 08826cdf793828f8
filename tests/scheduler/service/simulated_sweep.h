#pragma once

#include "tests/scheduler/control/memory_sweep.h"
#include "tests/scheduler/service/simulated_worker.h"

namespace rung {

// The real controller, dispatcher and placer, with simulated workers and a clock of its own.
class SimulatedSweep : public MemorySweep {
 public:
  SimulatedSweep(const std::string& yaml, SimulatedProgram program,
                 std::vector<Machine> machines = {{}})
      : MemorySweep(yaml), program_(std::move(program)), machines_(std::move(machines)) {
    start_again();
  }

  double now = 0;
  std::optional<Dispatcher> dispatcher;
  std::vector<std::shared_ptr<SimulatedWorker>> workers;  // One for each machine.
  std::vector<std::string> notices;

  // As after a kill of the scheduler, which takes the workers' ranks with it.
  void start_again() {
    dispatcher.reset();
    restart();
    dispatcher.emplace(spec, catalog.settings(), *controller);
    workers.resize(machines_.size());
    for (std::size_t i = 0; i < machines_.size(); ++i) join(i);
  }

  void preempt(std::size_t machine) {
    if (dispatcher->roster().members().contains(workers[machine]->id())) {
      dispatcher->roster().drop(workers[machine]->id(), Cause::kInterrupted, "preempted", now);
    }
    join(machine);
  }

  bool is_over() const { return controller->is_halted() || controller->is_over(); }

  void step(double seconds) {
    now += seconds;
    for (const auto& worker : workers)
      dispatcher->roster().on_packet(worker, worker->run(seconds), now);
    dispatcher->dispatch(now);
    std::ranges::move(texts_of(controller->commit(now).notices), std::back_inserter(notices));
    std::ranges::move(texts_of(dispatcher->take_notices()), std::back_inserter(notices));
    dispatcher->roster().flush(now);
  }

  // Returns the seconds that the whole sweep took.
  double run_to_end(double tick = 0.02, const std::function<void()>& each_tick = [] {}) {
    while (!is_over() && now < 20'000) {
      step(tick);
      each_tick();
    }
    EXPECT_TRUE(is_over()) << "the sweep makes no progress";
    finish();
    return now;
  }

  std::int64_t count_of(Cause cause) const {
    return catalog.database().integer("SELECT count(*) FROM attempts WHERE cause = ?",
                                      name_of(cause));
  }

 private:
  void join(std::size_t machine) {
    const auto before =
        std::exchange(workers[machine],
                      std::make_shared<SimulatedWorker>(++joined_, machines_[machine], program_));
    if (before) workers[machine]->others = before->others;
  }

  SimulatedProgram program_;
  std::vector<Machine> machines_;
  WorkerId joined_ = 0;
};

}  // namespace rung
