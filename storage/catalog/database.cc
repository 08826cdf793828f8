#include "storage/catalog/database.h"

#include <sqlite3.h>
#include <sys/statfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "base/console.h"
#include "base/errors.h"

namespace rung {
namespace {

constexpr int kReaderPatienceMs = 30'000;

int wait_for_other_connections(void* /*context*/, int tries) {
  if (tries == 200) tell_user("rung: waiting for another program to release the catalog");
  ::sqlite3_sleep(std::min(tries + 1, 25));
  return 1;
}

std::string uri_of(const Path& path) {
  std::string uri = "file:";
  for (const unsigned char c : path.string()) {
    uri += std::isalnum(c) != 0 || c == '/' ? std::string(1, c) : fmt::format("%{:02X}", c);
  }
  return uri;
}

}  // namespace

const char* journal_mode_for(std::int64_t file_system_type) {
  constexpr std::array<std::uint32_t, 13> kNetworked = {
      0x6969,      // NFS
      0x0BD00BD0,  // Lustre
      0x47504653,  // GPFS
      0x19830326,  // BeeGFS
      0x00C36400,  // Ceph
      0xAAD7AAEA,  // PanFS
      0x18031977,  // Weka
      0x517B,      // SMB
      0xFE534D42,  // SMB2
      0xFF534D42,  // CIFS
      0x5346414F,  // AFS
      0x01021997,  // 9P
      0x65735546,  // FUSE, which may be anything
  };
  const auto type = static_cast<std::uint32_t>(file_system_type);
  return std::ranges::count(kNetworked, type) > 0 ? "TRUNCATE" : "WAL";
}

Rows::~Rows() { ::sqlite3_reset(statement_); }

bool Rows::next() {
  const int status = ::sqlite3_step(statement_);
  if (status != SQLITE_ROW && status != SQLITE_DONE) database_->check(status);
  return status == SQLITE_ROW;
}

bool Rows::is_null(int column) const {
  return ::sqlite3_column_type(statement_, column) == SQLITE_NULL;
}

std::int64_t Rows::integer(int column) const { return ::sqlite3_column_int64(statement_, column); }

double Rows::real(int column) const {
  return is_null(column) ? std::nan("") : ::sqlite3_column_double(statement_, column);
}

std::string_view Rows::view(int column) const {
  const auto* text = reinterpret_cast<const char*>(::sqlite3_column_text(statement_, column));
  return {text, static_cast<std::size_t>(::sqlite3_column_bytes(statement_, column))};
}

void Rows::bind(int index, std::int64_t value) {
  database_->check(::sqlite3_bind_int64(statement_, index, value));
}

void Rows::bind(int index, double value) {
  database_->check(::sqlite3_bind_double(statement_, index, value));
}

void Rows::bind(int index, std::string_view value) {
  database_->check(::sqlite3_bind_text64(statement_, index, value.empty() ? "" : value.data(),
                                         value.size(), SQLITE_TRANSIENT, SQLITE_UTF8));
}

void Database::Close::operator()(sqlite3* connection) const { ::sqlite3_close_v2(connection); }
void Database::Close::operator()(sqlite3_stmt* statement) const { ::sqlite3_finalize(statement); }

Database::Database(const Path& path, Access access) : path_(path) {
  std::string uri = uri_of(path);
  int flags = SQLITE_OPEN_READWRITE | (access == Access::kCreate ? SQLITE_OPEN_CREATE : 0);
  struct statfs disk{};
  ::statfs(path.parent_path().c_str(), &disk);
  if (access == Access::kRead) {
    // A read-only connection never folds a log into the file, but cannot remove the empty log that
    // it has to make if there was none; and where it cannot make one, there can be no writer.
    const bool has_log = std::filesystem::exists(Path(path) += "-wal");
    const bool has_journal = std::filesystem::exists(Path(path) += "-journal");
    const bool writable = ::access(path.parent_path().c_str(), W_OK) == 0 && disk.f_bavail > 64;
    if (has_log || !writable) flags = SQLITE_OPEN_READONLY;
    if (!has_log && !has_journal && !writable) uri += "?immutable=1";
  }
  sqlite3* connection = nullptr;
  const int status = ::sqlite3_open_v2(uri.c_str(), &connection,
                                       flags | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, nullptr);
  connection_.reset(connection);
  check(status);
  if (access == Access::kRead) {
    ::sqlite3_busy_timeout(connection, kReaderPatienceMs);
    execute_script("PRAGMA query_only = ON; PRAGMA trusted_schema = OFF");
    return;
  }
  ::sqlite3_busy_handler(connection, wait_for_other_connections, nullptr);
  execute_script(fmt::format("PRAGMA journal_mode = {}", journal_mode_for(disk.f_type)));
  // The same few pages change in every commit, so folding the log in less often saves rewriting
  // them.
  execute_script(
      "PRAGMA synchronous = FULL; PRAGMA cache_size = -32768; PRAGMA temp_store = MEMORY;"
      "PRAGMA wal_autocheckpoint = 4000");
}

Database Database::copy() const {
  Database copy(":memory:", Access::kCreate);
  copy.path_ = path_;
  copy.execute_script("PRAGMA trusted_schema = OFF");
  sqlite3_backup* backup =
      ::sqlite3_backup_init(copy.connection_.get(), "main", connection_.get(), "main");
  if (backup == nullptr) copy.check(::sqlite3_errcode(copy.connection_.get()));
  const int status = ::sqlite3_backup_step(backup, -1);
  copy.check(::sqlite3_backup_finish(backup));
  if (status != SQLITE_DONE) copy.check(status);
  return copy;
}

void Database::execute_script(const std::string& sql) {
  check(::sqlite3_exec(connection_.get(), sql.c_str(), nullptr, nullptr, nullptr));
}

bool Database::in_transaction() const { return ::sqlite3_get_autocommit(connection_.get()) == 0; }

sqlite3_stmt* Database::prepare(const char* sql) const {
  auto& cached = statements_[sql];
  if (!cached) {
    sqlite3_stmt* statement = nullptr;
    check(::sqlite3_prepare_v3(connection_.get(), sql, -1, SQLITE_PREPARE_PERSISTENT, &statement,
                               nullptr));
    cached.reset(statement);
  }
  return cached.get();
}

std::int64_t Database::changes() const { return ::sqlite3_changes(connection_.get()); }

void Database::fail_damaged(std::string_view detail) const {
  throw Error(
      "{} is damaged ({}), and was left untouched. Restore it from a copy; each trial's best "
      "weights are still in trials/*/best.pt.",
      path_.string(), detail);
}

void Database::check(int status) const {
  if (status == SQLITE_OK) return;
  const char* message = ::sqlite3_errmsg(connection_.get());
  switch (status & 0xFF) {
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
      fail_damaged(message);
    case SQLITE_FULL:
    case SQLITE_READONLY:
    case SQLITE_IOERR:
    case SQLITE_CANTOPEN: {
      const int cause = ::sqlite3_system_errno(connection_.get());
      throw StorageError("cannot use {}: {}{}", path_.string(), message,
                         cause == 0 ? "" : fmt::format(" ({})", std::strerror(cause)));
    }
    default:
      throw Error("{}: {}", path_.string(), message);
  }
}

Snapshot::Snapshot(const Database& database)
    : owned_(database.in_transaction() ? nullptr : &database) {
  if (owned_ != nullptr) owned_->query("BEGIN").next();
}

Snapshot::~Snapshot() {
  try {
    if (owned_ != nullptr) owned_->query("ROLLBACK").next();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a failed read has already ended it.
  }
}

}  // namespace rung
