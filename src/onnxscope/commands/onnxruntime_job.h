#pragma once

#include "onnxscope/base/os/child_process.h"
#include "onnxscope/base/os/temporary_folder.h"
#include "onnxscope/commands/profile.h"
#include "onnxscope/graph/graph.h"
#include "onnxscope/runtime/session.h"

namespace onnxscope {

// What onnxruntime_driver.py is to do.
struct OnnxruntimeJob {
  Path description;  // JSON, which names the other files
  Path optimized;    // where it is asked to save the optimised model
  Path trace;
};

// `path` is the graph's file, or empty where it must be written out.
OnnxruntimeJob write_job(const TemporaryFolder& folder, const Graph& graph, const Path& path, const NamedValues& inputs,
                         const ProfileOptions& options);

}  // namespace onnxscope
