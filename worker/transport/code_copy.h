#pragma once

#include "proto/scheduler.pb.h"
#include "transfer/file_client.h"

namespace rung {

struct CodeCopyOptions {
  Path root;                 // An empty folder to put it in.
  Path sweep_files;          // Another, for the files of the sweep folder that trainers read.
  std::optional<Path> data;  // Stands for the sweep file's folder; by default, that folder's path.
};

// Fetches the sweep's code, and links in beside it whatever else this host has of the sweep file's
// folder. Returns `sweep` with its paths leading there. Throws Error, saying what to do, if this
// host lacks the sweep's data, or cannot load its function.
v1::Welcome copy_code(FileClient& file_server, v1::Welcome sweep, const CodeCopyOptions& options);

}  // namespace rung
