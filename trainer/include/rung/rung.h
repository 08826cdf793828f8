#pragma once

// All of rung's C++ library. Errors are thrown as std::runtime_error or classes derived from it.

#include "rung/batches.h"
#include "rung/data_parallel.h"
#include "rung/ensemble.h"
#include "rung/fit.h"
#include "rung/group.h"
#include "rung/optimizer.h"
#include "rung/state.h"
#include "rung/trial.h"
#include "rung/weights.h"
