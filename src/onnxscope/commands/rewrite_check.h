#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "onnxscope/engines/onnxruntime/options.h"
#include "onnxscope/measure/samples.h"
#include "onnxscope/report/report.h"
#include "onnxscope/rewrite/rewrite.h"

namespace onnxscope {

struct RewriteCheckOptions {
  std::map<std::string, Tensor> values;  // of inputs
  std::vector<InputSample> data;         // without any, inputs are made up, at two sizes where sizes are open
  std::string engine;                    // by default the first that is installed
  std::optional<double> tolerance;       // by default what rounding explains, by the model's types
  std::optional<double> timeout_s;
  OnnxruntimeOptions onnxruntime;
  Path default_python;
};

// Runs a model and what `rewrite` made of it with `rewriting`, on the same inputs. Throws where the original cannot
// run.
Report::RewriteCheck check_rewrite(const std::shared_ptr<const ModelProto>& original, const Path& path,
                                   const RewriteOptions& rewriting, std::shared_ptr<const ModelProto> rewritten,
                                   const RewriteCheckOptions& options, std::vector<Warning>& warnings);

}  // namespace onnxscope
