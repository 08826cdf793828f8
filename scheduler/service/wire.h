#pragma once

#include "proto/scheduler.pb.h"
#include "scheduler/control/events.h"
#include "scheduler/placement/ledger.h"
#include "scheduler/spec/sweep_spec.h"

// The controller's events and answers as gRPC messages. Group ids are left to the caller.

namespace rung {

v1::Welcome to_welcome(const SweepSpec& spec, const SweepSettings& settings, int seats,
                       int gpus = 0);
v1::Start to_start(const SweepSpec& spec, const Launch& launch);
v1::Verdict to_message(const Verdict& verdict);

// For each of the group's workers, which `workers` lists.
std::vector<v1::OpenGroup> to_layouts(const Allocation& allocation,
                                      const std::vector<v1::Hello>& workers);

// The IP at which the rest of a group reaches each of its workers.
std::vector<std::string> ips_within_group(const std::vector<v1::Hello>& workers);

Host to_host(const v1::Hello& hello, const v1::Ready& ready);
Usage::Group from_message(const v1::Usage::OfGroup& group);
Usage from_message(const v1::Usage& usage);
Report from_message(const v1::Report& report);
AttemptEnd from_message(const v1::AttemptEnded& ended, AttemptId attempt);

}  // namespace rung
