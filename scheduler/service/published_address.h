#pragma once

#include "base/network.h"
#include "storage/checkpoints/layout.h"

// How a worker that is given only an address finds the sweep folder. It never asks the network,
// since the folder is what tells it whom to trust.

namespace rung {

// While it lives, the folder says where its scheduler listens, and a note among the user's state
// files (under XDG_STATE_HOME) leads to the folder.
class PublishedAddress {
 public:
  PublishedAddress(const SweepFolder& folder, const Endpoint& address);
  PublishedAddress(const PublishedAddress&) = delete;
  PublishedAddress& operator=(const PublishedAddress&) = delete;
  ~PublishedAddress();

 private:
  Path address_file_;
  Path note_;
};

// The user's own sweep that listens on this port: the working directory, one in its runs/, or one
// that a note leads to. Throws InputError if there is none.
SweepFolder find_sweep_listening_on(const Endpoint& address);

}  // namespace rung
