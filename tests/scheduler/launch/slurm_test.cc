#include <gmock/gmock.h>

#include "base/process.h"
#include "scheduler/launch/slurm_options.h"
#include "scheduler/launch/slurm_queue.h"
#include "tests/scratch_folder.h"

namespace rung {
namespace {

using testing::Contains;
using testing::ElementsAre;

SlurmOptions options_of(const std::string& json, const SweepSpec::Resources& resources = {}) {
  const Json section = Json::parse(json);
  return SlurmOptions::parse(Field(section), resources);
}

TEST(SlurmOptions, SizeAJobForOneTrialByDefault) {
  EXPECT_THAT(options_of("{}", {.ranks = 2, .cpus = 3, .gpus = 1}).arguments,
              ElementsAre("--gres=gpu:2", "--cpus-per-task=6"));
  EXPECT_THAT(options_of("{}", {.gpus = 0.25}).arguments,
              ElementsAre("--gres=gpu:1", "--cpus-per-task=4"));
  EXPECT_THAT(
      options_of(R"({"gpus": 2, "sbatch_args": ["--gres=gpu:a100:2"]})", {.gpus = 1}).arguments,
      ElementsAre("--gres=gpu:a100:2", "--cpus-per-task=2"));
}

TEST(SlurmOptions, UnderAutoAskForNoGpuAndForCpusToPackThoseNamed) {
  EXPECT_THAT(options_of("{}", {}).arguments, ElementsAre("--cpus-per-task=1"));
  EXPECT_THAT(options_of(R"({"gpus": 2})", {}).arguments,
              ElementsAre("--gres=gpu:2", "--cpus-per-task=8"));
  // Each job brings one of a trial's two GPUs, whatever its CPUs could hold.
  EXPECT_EQ(options_of(R"({"gpus": 1, "workers": 2})", {.ranks = 2}).pool.seats_per_job, 1);
}

TEST(SlurmOptions, AddGpusToOtherGenericResources) {
  for (const char* words : {R"(["--gres=tmp:10G"])", R"(["--gres", "tmp:10G"])"}) {
    const auto arguments =
        options_of(fmt::format(R"({{"sbatch_args": {}}})", words), {.gpus = 1}).arguments;
    EXPECT_EQ(arguments.at(arguments.size() - 2), "--gres=tmp:10G,gpu:1");
  }
  EXPECT_THAT(options_of(R"({"sbatch_args": ["--gres=tmp:1,gpu:t4:1"]})", {.gpus = 1}).arguments,
              ElementsAre("--gres=tmp:1,gpu:t4:1", "--cpus-per-task=1"));
}

TEST(SlurmOptions, AskForNoJobThatNoTrialCouldUse) {
  EXPECT_EQ(options_of(R"({"workers": 3, "cpus": 1})", {.ranks = 2}).pool.most_jobs, 2);
  EXPECT_EQ(options_of(R"({"workers": 3, "cpus": 5})", {.ranks = 2}).pool.seats_per_job, 4);
}

TEST(SlurmOptions, TakeSlurmsTimesAndDurations) {
  EXPECT_THAT(options_of(R"({"time": 30})").arguments, Contains("--time=30"));
  EXPECT_THAT(options_of(R"({"time": "1-12:00:00"})").arguments, Contains("--time=1-12:00:00"));
  EXPECT_THAT(options_of(R"({"time": "1h30s"})").arguments, Contains("--time=61"));
}

TEST(SlurmOptions, RefuseWhatCouldNotWork) {
  for (const char* json :
       {R"({"workers": 0})", R"({"worker": 2})", R"({"time": "soon"})", R"({"time": 1.5})",
        R"({"cpus": 1})", R"({"sbatch_args": ["-Jmine"]})", R"({"sbatch_args": ["--nodes=2"]})"}) {
    EXPECT_THROW(options_of(json, {.ranks = 2}), FieldError) << json;
  }
}

TEST(WorkerScript, KeepsTextAsText) {
  const std::string folder = "/a b/it's $(false) `false` \"\\\n#SBATCH --x; exit 3";
  const ProcessResult result =
      run_process({.command = {"sh"}, .environment = {{"SLURM_JOB_ID", "42"}}},
                  worker_script("/bin/echo", {"::1", 7700}, folder, 2));
  EXPECT_EQ(result.output, "worker --connect [::1]:7700 --dir " + folder + " --cpus 2 --job 42\n");
}

TEST(ParseSqueue, ReadsStatesAndReasons) {
  const std::vector<QueuedJob> jobs = parse_squeue(
      "CLUSTER: x\n7|PENDING|ReqNodeNotAvail, UnavailableNodes:n[1-2]\n8|TIMEOUT|TimeLimit\n"
      "9|RUNNING|None\n10|NODE_FAIL|NodeDown\n");
  ASSERT_EQ(jobs.size(), 4U);
  EXPECT_EQ(jobs[0].record,
            (JobRecord{"7", "PENDING", "ReqNodeNotAvail, UnavailableNodes:n[1-2]"}));
  EXPECT_EQ(jobs[1].phase, QueuedJob::Phase::kTakenAway);
  EXPECT_EQ(jobs[2].record.reason, "");
  EXPECT_EQ(jobs[3].phase, QueuedJob::Phase::kDied);
}

TEST(SlurmQueue, LooksForJobsOnTheClusterThatSbatchSendsThemTo) {
  const ScratchFolder scratch;
  const Path squeue =
      scratch.write("bin/squeue", "#!/bin/sh\necho \"7|PENDING|on $SLURM_CLUSTERS\"\n");
  std::filesystem::permissions(squeue, std::filesystem::perms::owner_all);
  const SweepFolder folder(scratch.path());
  std::filesystem::create_directories(folder.runtime());
  const std::string path = std::getenv("PATH");
  ::setenv("PATH", (squeue.parent_path().string() + ':' + path).c_str(), 1);
  ::setenv("SBATCH_CLUSTERS", "far", 1);
  EXPECT_EQ(SlurmQueue::claim(folder).list().at(0).record.reason, "on far");
  ::setenv("SBATCH_CLUSTERS", "near,far", 1);
  EXPECT_THROW(SlurmQueue::claim(folder), Error);
  ::unsetenv("SBATCH_CLUSTERS");
  ::setenv("PATH", path.c_str(), 1);
}

TEST(SlurmQueue, FollowsAMovedFolderButNotACopy) {
  const ScratchFolder scratch;
  const SweepFolder first(scratch.path() / "a"), copy(scratch.path() / "b"),
      moved(scratch.path() / "c");
  std::filesystem::create_directories(first.runtime());
  EXPECT_FALSE(SlurmQueue::find(first));
  const std::string name = SlurmQueue::claim(first).name();
  EXPECT_EQ(SlurmQueue::claim(first).name(), name);

  std::filesystem::copy(first.root(), copy.root(), std::filesystem::copy_options::recursive);
  EXPECT_NE(SlurmQueue::claim(copy).name(), name);
  std::filesystem::rename(first.root(), moved.root());
  EXPECT_EQ(SlurmQueue::claim(moved).name(), name);

  scratch.write("c/.rung/slurm-jobs", "\n");
  EXPECT_FALSE(SlurmQueue::find(moved));
}

}  // namespace
}  // namespace rung
