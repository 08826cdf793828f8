// Migrates the stored sweeps of tests/fixtures, with the process killed, or the power cut, at each
// of SQLite's writes in turn.

#include <gmock/gmock.h>
#include <sqlite3.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/json.h"
#include "storage/catalog/catalog_writer.h"
#include "storage/catalog/history.h"
#include "storage/catalog/schema.h"
#include "tests/scratch_folder.h"

namespace rung {
namespace {

namespace fs = std::filesystem;

constexpr int kStruck = 77;

// Stands between SQLite and its files, for the rest of the process's life. It ends the process at
// one step, and keeps beside each file a copy of what was last synced.
class FailingFileSystem {
 public:
  static void install(int step) {
    steps_left = step;
    real = ::sqlite3_vfs_find(nullptr);
    static sqlite3_vfs failing = *real;
    failing.zName = "failing";
    failing.xOpen = open;
    failing.xDelete = [](sqlite3_vfs*, const char* name, int sync) {
      take_step();
      fs::remove(Path(name) += ".synced");
      return real->xDelete(real, name, sync);
    };
    ::sqlite3_vfs_register(&failing, 1);
  }

 private:
  struct Wrapped {
    Path path;
    const sqlite3_io_methods* real;
    sqlite3_io_methods own;
  };

  static void take_step() {
    if (--steps_left < 0) ::_exit(kStruck);
  }

  static int open(sqlite3_vfs* /*vfs*/, const char* name, sqlite3_file* file, int flags, int* out) {
    const int status = real->xOpen(real, name, file, flags, out);
    if (status != SQLITE_OK || name == nullptr) return status;
    sqlite3_io_methods& own = (files[file] = {name, file->pMethods, *file->pMethods}).own;
    own.xWrite = [](sqlite3_file* self, const void* bytes, int size, sqlite3_int64 offset) {
      take_step();
      return files.at(self).real->xWrite(self, bytes, size, offset);
    };
    own.xTruncate = [](sqlite3_file* self, sqlite3_int64 size) {
      take_step();
      return files.at(self).real->xTruncate(self, size);
    };
    own.xSync = [](sqlite3_file* self, int /*flags*/) {
      take_step();
      const Path& path = files.at(self).path;
      write_file(Path(path) += ".synced", read_file(path));
      return SQLITE_OK;
    };
    file->pMethods = &own;
    return status;
  }

  static inline int steps_left = 0;
  static inline sqlite3_vfs* real = nullptr;
  static inline std::map<sqlite3_file*, Wrapped> files;
};

// The parameter is the format to begin with.
class Migration : public testing::TestWithParam<int> {
 protected:
  Migration() { restore(); }

  void restore() const {
    fs::remove_all(folder_.root());
    fs::create_directories(folder_.root());
    for (const char* name : {"catalog.db", "catalog.db.synced"}) {
      write_file(folder_.root() / name,
                 read_file(fmt::format(RUNG_FIXTURES "/format-{}/stored/catalog.db", GetParam())));
    }
  }

  std::int64_t format() const {
    return Database(folder_.catalog(), Database::Access::kRead).integer("PRAGMA user_version");
  }

  std::string contents() const {
    const Catalog catalog(folder_);
    catalog.check_integrity();
    std::string text = catalog.settings().spec + history_json(catalog, false);
    for (const TrialId trial : catalog.trials_with_checkpoints()) {
      for (const CheckpointRecord& checkpoint : catalog.checkpoints(trial)) {
        text +=
            fmt::format(" {}@{}:{}", trial, checkpoint.id.epoch, checkpoint.files.at(0).checksum);
      }
    }
    return text;
  }

  // Returns whether the fault struck before the migration was over.
  bool migrate_until(int step) const {
    const pid_t child = ::fork();
    if (child == 0) {
      FailingFileSystem::install(step);
      CatalogWriter::open(folder_).commit();
      ::_exit(0);
    }
    int status = 0;
    ::waitpid(child, &status, 0);
    EXPECT_TRUE(WIFEXITED(status) && (WEXITSTATUS(status) == 0 || WEXITSTATUS(status) == kStruck));
    return WEXITSTATUS(status) == kStruck;
  }

  void lose_unsynced(const std::string& name) const {
    const Path path = folder_.root() / name, synced = Path(path) += ".synced";
    fs::remove(path);
    if (fs::exists(synced)) fs::rename(synced, path);
  }

  ScratchFolder scratch_;
  SweepFolder folder_{scratch_.path() / "sweep"};
};

TEST_P(Migration, HappensOnlyWithAWritersFirstCommit) {
  const std::string bytes = read_file(folder_.catalog()), before = contents();
  EXPECT_THAT(CatalogWriter::open(folder_).devices(), testing::IsEmpty());
  EXPECT_EQ(read_file(folder_.catalog()), bytes);
  EXPECT_EQ(format(), GetParam());
  CatalogWriter::open(folder_).commit();
  EXPECT_EQ(format(), kCatalogFormat);
  EXPECT_EQ(contents(), before);
}

TEST_P(Migration, LeavesOneFormatOrTheOtherWholeAfterAFaultAtAnyStep) {
  const std::string before = contents();
  const std::vector<std::vector<std::string>> losses = {
      {}, {"catalog.db"}, {"catalog.db-wal"}, {"catalog.db", "catalog.db-wal"}};
  for (const std::vector<std::string>& lost : losses) {
    std::vector<std::int64_t> formats;
    for (bool struck = true; struck && !HasFailure();) {
      SCOPED_TRACE(fmt::format("step {}, losing {} files", formats.size(), lost.size()));
      restore();
      struck = migrate_until(static_cast<int>(formats.size()));
      for (const std::string& name : lost) lose_unsynced(name);
      EXPECT_EQ(contents(), before);
      formats.push_back(format());
      CatalogWriter::open(folder_).commit();
      EXPECT_EQ(format(), kCatalogFormat);
      EXPECT_EQ(contents(), before);
    }
    EXPECT_GT(formats.size(), 10);
    EXPECT_EQ(formats.front(), GetParam());
    EXPECT_EQ(formats.back(), kCatalogFormat);
    EXPECT_TRUE(std::ranges::is_sorted(formats));
  }
}

TEST_P(Migration, WritesOutThatTheSweepHasNoGpu) {
  const Catalog catalog(folder_);
  EXPECT_EQ(catalog.sweep_file().at("resources"), Json({{"gpus", 0}}));
  EXPECT_FALSE(catalog.sweep_file_as_written().contains("resources"));
}

TEST_P(Migration, WritesOutTheLimitsOfAnExperimentOfRungTune) {
  fs::create_directories(folder_.function());
  write_file(folder_.function() / "function.json", R"({"details": {"tune": {"cpus": 3}}})");
  const Json limits = Catalog(folder_).sweep_file().at("limits");
  EXPECT_EQ(limits.at("concurrent"), 3);
  EXPECT_EQ(limits.at("retry_errors"), true);
}

TEST_P(Migration, InfersTheRunsBeforeTheFirstRecordedOne) {
  Database(folder_.catalog(), Database::Access::kWrite).execute_script(R"sql(
      DELETE FROM attempts;
      INSERT INTO attempts (trial, attempt, started, ended)
      VALUES (0, 1, 1, 50), (1, 1, 2, 3), (2, 1, 55, 60), (3, 1, 71, 80), (4, 1, 90, NULL))sql");
  const std::vector<RunRecord> runs = Catalog(folder_).runs();
  ASSERT_GE(runs.size(), 3);
  EXPECT_THAT(runs[0], testing::FieldsAre(1, 60, 0));
  EXPECT_THAT(runs[1], testing::FieldsAre(71, 80, 0));
  EXPECT_GT(runs[2].started, 90);
}

TEST_P(Migration, RemovesTheKeyThatAKilledRunLeft) {
  const Path key = folder_.runtime() / "key.pem";
  fs::create_directories(folder_.runtime());
  write_file(key, "secret");
  contents();
  EXPECT_TRUE(fs::exists(key));
  CatalogWriter::open(folder_).commit();
  EXPECT_FALSE(fs::exists(key));
}

INSTANTIATE_TEST_SUITE_P(From, Migration, testing::Range(1, kCatalogFormat));

}  // namespace
}  // namespace rung
