#pragma once

#include "base/field.h"

namespace rung {

// A fault of a table that the settings under `columns` can mend. `rung tune` has no sweep file, and
// adds how to give them. The pointer is empty until it is known which key names the table.
class ColumnError : public FieldError {
 public:
  using FieldError::FieldError;
};

}  // namespace rung
