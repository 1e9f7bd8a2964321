#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/command.h"
#include "onnxscope/base/bytes.h"
#include "onnxscope/base/file.h"
#include "onnxscope/report/report.h"

namespace onnxscope::cli {

// A command's main input, which may be a saved report. It is read once, since it may be a pipe.
class SavedInput {
 public:
  using Reader = std::optional<Report> (*)(const Bytes&);

  // The options that the command has so far decide what is computed, so a saved report refuses them.
  void watch_options(Command& command);

  // Nothing where the file is no report.
  std::optional<Report> read(const Path& path, Reader reader);
  const Bytes& contents() const { return contents_; }

 private:
  std::vector<std::string> given_;
  Bytes contents_;
};

}  // namespace onnxscope::cli
