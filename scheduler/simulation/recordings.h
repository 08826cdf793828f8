#pragma once

#include "base/files.h"
#include "scheduler/simulation/curves.h"
#include "scheduler/spec/sweep_spec.h"
#include "storage/catalog/catalog.h"

namespace rung {

// A table with one curve to a row: METRIC_1, METRIC_2 and so on up to the sweep's last epoch, and
// optionally epoch_seconds and columns named after the space's parameters. An empty value is NaN.
// `encoding` is as in CsvOptions. Throws InputError.
Recording read_recording(const Path& csv, const std::string& encoding, const SweepSpec& spec);

// A sweep's own trials, as far as each got. Throws InputError if none recorded `metric`.
Recording read_recording(const Catalog& catalog, const std::vector<std::string>& metrics);

}  // namespace rung
