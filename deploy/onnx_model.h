#pragma once

#include <string>

#include "trainer/predict/manifest.h"

namespace rung {

// The bytes of an ONNX file that computes what `rung predict` does: the preprocessing, each member,
// and their mean. docs/guides/onnx.md describes it. Throws InputError if a member's weights cannot
// be read.
//
//   onnx_model(Members(catalog, folder, {catalog.objective()}).manifest())
std::string onnx_model(const EnsembleManifest& ensemble);

}  // namespace rung
