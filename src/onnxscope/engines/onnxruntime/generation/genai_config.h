#pragma once

#include <optional>
#include <string>

#include "onnxscope/analysis/decoder/signature.h"
#include "onnxscope/base/file.h"
#include "onnxscope/base/warning.h"

namespace onnxscope {

// What onnxruntime-genai's genai_config.json says of a decoder. None of it is needed.
struct GenaiConfig {
  std::string filename;
  std::optional<int64_t> context_length;  // that it was trained for
  DecoderHints hints;
  std::optional<Warning> warning;  // where the file cannot be read
};

// Empty where the folder has none.
GenaiConfig read_genai_config(const Path& folder);

}  // namespace onnxscope
