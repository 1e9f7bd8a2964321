#include "onnxscope/commands/outputs.h"

#include <algorithm>
#include <iterator>
#include <set>
#include <system_error>
#include <vector>

#include "onnxscope/base/os/file_stamp.h"
#include "onnxscope/base/os/output_path.h"
#include "onnxscope/base/os/staged_file.h"
#include "onnxscope/base/text.h"
#include "onnxscope/format/model_files.h"
#include "onnxscope/report/json.h"

namespace onnxscope {
namespace {

// Only an output that exists already can be an input, so a folder is not listed: the output is looked for in it.
bool is_input_inside(const Path& output, const Path& folder) {
  std::error_code missing;
  if (!stamp_of(output) || !is_directory(folder, missing)) return false;
  const Path place = canonical(output, missing).lexically_relative(canonical(folder, missing));
  if (place.empty() || *place.begin() == "..") return false;
  const std::string extension = lowercase(output.extension().native());
  return extension == ".json" ? !looks_like_report(map_file(output).text())
                              : contains_any(extension, {".gz", ".npz", ".pb"});
}

}  // namespace

void check_outputs(std::span<const Path> outputs, std::span<const Path> inputs) {
  std::vector<Path> files;
  if (std::ranges::any_of(outputs, [](const Path& output) { return stamp_of(output).has_value(); })) {
    for (const Path& input : inputs) std::ranges::move(files_of_model(input), std::back_inserter(files));
  }
  std::set<Path> named;
  for (const Path& output : outputs) {
    if (output.empty()) continue;
    for (const Path& input : inputs) {
      if (is_input_inside(output, input)) files.push_back(output);
    }
    check_output_path(output, files);
    std::error_code unresolved;
    const Path place = weakly_canonical(absolute(output, unresolved), unresolved);
    require(is_stream(output) || named.insert(place).second, "{}: two outputs are to be written there",
            output.native());
  }
}

}  // namespace onnxscope
