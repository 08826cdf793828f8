#pragma once

#include "storage/catalog/catalog.h"

namespace rung {

// A whole sweep as compact JSON text, for the dashboard:
//   trials    By id, {id, state, reason, epochs, bestEpoch, error, excluded, configuration, repeat,
//             parent, bornAt, config, notes}. The last two have dotted names, as in --where, and
//             are JSON text so that 1.0 stays apart from 1.
//   attempts  {id, number, slot, fromEpoch, started, ended, cause, error, gpus, peakGpuMemory},
//             where `id` is the trial's.
//   reports   [trial, epoch, step, time, metrics].
// `live` is as in present_state.
std::string history_json(const Catalog& catalog, bool live);

}  // namespace rung
