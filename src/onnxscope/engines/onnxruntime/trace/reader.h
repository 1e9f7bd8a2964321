#pragma once

#include <span>

#include "onnxscope/base/bytes.h"
#include "onnxscope/base/file.h"
#include "onnxscope/trace/timeline.h"

namespace onnxscope {

// Reads onnxruntime's profiles, plain or gzipped. Each path is a file, a folder of them, or "-" for standard input.
// Several files, as per-run profiling writes them, follow one another in time. What had to be repaired or left out
// is among the Timeline's warnings.
Timeline read_trace(std::span<const Path> paths);
Timeline read_trace(const Path& path);

// The same, from a file's contents.
Timeline parse_trace(const Bytes& contents);

}  // namespace onnxscope
