#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "onnxscope/commands/rewrite_check.h"
#include "onnxscope/format/save.h"

namespace onnxscope {

struct RewriteFileOptions {
  RewriteOptions rewriting;
  std::optional<RewriteCheckOptions> check;
  Path weights;        // the source's weights file, where that has moved
  SaveOptions saving;  // weights that were external stay so
  std::function<void(std::string_view step)> progress;
};

// The whole of the rewrite command. `target` may be `source` itself. A model that fails the check is not saved.
Report rewrite_file(const Path& source, const Path& target, const RewriteFileOptions& options);

}  // namespace onnxscope
