#pragma once

#include "proto/parcel_stream.h"
#include "storage/checkpoints/checkpoint_store.h"
#include "transfer/grants.h"

namespace rung {

// The scheduler's end of all transfers. It hands out the code and checkpoints, and does in the
// sweep folder what an invited worker would do there itself if it could, but only within that
// worker's grant.
class FileServer {
 public:
  // `code` names a snapshot in the sweep folder.
  FileServer(CheckpointStore store, std::string code)
      : store_(std::move(store)), code_(std::move(code)) {}

  const std::string& code() const { return code_; }
  // Holds a folder for each worker whose trials have written files beside their code.
  Path written_files() const { return store_.folder().root() / "written"; }
  Grants& grants() { return grants_; }

  // Runs a caller's requests until its stream ends. Thread-safe, and never throws.
  void serve(ParcelStream& stream);

 private:
  class Visit;

  const CheckpointStore store_;
  const std::string code_;
  Grants grants_;
};

}  // namespace rung
