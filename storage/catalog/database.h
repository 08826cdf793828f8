#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/files.h"

struct sqlite3;
struct sqlite3_stmt;

namespace rung {

class Database;

// The rows of one query. The same SQL must not be run again while this lives.
class Rows {
 public:
  Rows(const Database& database, sqlite3_stmt* statement)
      : database_(&database), statement_(statement) {}
  Rows(Rows&& other) noexcept
      : database_(other.database_), statement_(std::exchange(other.statement_, nullptr)) {}
  ~Rows();

  // Moves to the next row, the first time to the first.
  bool next();

  // What `read` makes of each of the remaining rows.
  template <typename Read>
  auto all(const Read& read) {
    std::vector<std::invoke_result_t<Read, const Rows&>> records;
    while (next()) records.push_back(read(*this));
    return records;
  }

  bool is_null(int column) const;
  std::int64_t integer(int column) const;
  int small_integer(int column) const { return static_cast<int>(integer(column)); }
  // SQLite stores NaN as NULL, so NULL reads as NaN.
  double real(int column) const;
  // Both give nothing for NULL.
  std::optional<std::int64_t> optional_integer(int column) const {
    return is_null(column) ? std::nullopt : std::optional(integer(column));
  }
  std::optional<double> optional_real(int column) const {
    return is_null(column) ? std::nullopt : std::optional(real(column));
  }
  // Valid until `next`.
  std::string_view view(int column) const;
  std::string text(int column) const { return std::string(view(column)); }

 private:
  friend class Database;
  void bind(int index, std::int64_t value);
  void bind(int index, int value) { bind(index, std::int64_t{value}); }
  void bind(int index, double value);
  void bind(int index, std::string_view value);

  const Database* database_;
  sqlite3_stmt* statement_;
};

// One SQLite connection, for one thread at a time. Failures throw Error or StorageError.
class Database {
 public:
  enum class Access {
    kRead,    // Changes nothing, and works on a read-only disk.
    kWrite,   // Every commit is durable. Waits for other connections instead of failing.
    kCreate,  // As kWrite; the path ":memory:" makes a database without a file.
  };

  Database(const Path& path, Access access);

  // `sql` must be a literal: its prepared statement is cached by address. Values are only ever
  // bound, never spliced into the text.
  template <typename... Values>
  Rows query(const char* sql, const Values&... values) const {
    Rows rows(*this, prepare(sql));
    [[maybe_unused]] int index = 0;
    (rows.bind(++index, values), ...);
    return rows;
  }

  // Returns the number of rows changed.
  template <typename... Values>
  std::int64_t execute(const char* sql, const Values&... values) {
    query(sql, values...).next();
    return changes();
  }

  // The first column of the first row, or 0.
  template <typename... Values>
  std::int64_t integer(const char* sql, const Values&... values) const {
    Rows rows = query(sql, values...);
    return rows.next() ? rows.integer(0) : 0;
  }

  // A copy in memory, which may be written. Its errors name the original.
  Database copy() const;

  void execute_script(const std::string& sql);
  bool in_transaction() const;
  // Throws the error for a file that is not a sound catalog.
  [[noreturn]] void fail_damaged(std::string_view detail) const;

 private:
  friend class Rows;
  struct Close {
    void operator()(sqlite3* connection) const;
    void operator()(sqlite3_stmt* statement) const;
  };

  sqlite3_stmt* prepare(const char* sql) const;
  std::int64_t changes() const;
  void check(int status) const;

  Path path_;
  std::unique_ptr<sqlite3, Close> connection_;
  mutable std::unordered_map<const char*, std::unique_ptr<sqlite3_stmt, Close>> statements_;
};

// While this lives, queries see one state of the database. May be nested.
class Snapshot {
 public:
  explicit Snapshot(const Database& database);
  Snapshot(const Snapshot&) = delete;
  Snapshot& operator=(const Snapshot&) = delete;
  ~Snapshot();

 private:
  const Database* owned_;
};

// SQLite's journal mode for a file system, given its statfs type. A write-ahead log needs memory
// that all connections share, which hosts on a network file system do not have.
const char* journal_mode_for(std::int64_t file_system_type);

}  // namespace rung
