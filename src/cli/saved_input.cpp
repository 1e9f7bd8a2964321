#include "cli/saved_input.h"

#include <algorithm>

#include "onnxscope/base/error.h"
#include "onnxscope/base/text.h"

namespace onnxscope::cli {

void SavedInput::watch_options(Command& command) {
  for (Option& option : command.options) {
    if (!option.names.starts_with('-')) continue;
    option.take = [this, name = option.names, take = std::move(option.take)](const std::string& text) {
      if (std::ranges::count(given_, name) == 0) given_.push_back(name);
      take(text);
    };
  }
}

std::optional<Report> SavedInput::read(const Path& path, Reader reader) {
  std::error_code missing;
  if (is_directory(path, missing)) return std::nullopt;
  return naming_file(path, [&] {
    contents_ = map_file(path);
    std::optional<Report> saved = reader(contents_);
    require(!saved || given_.empty(),
            "this is a saved report, which can only be shown again: for {}, give what it was made from",
            list_of(given_));
    return saved;
  });
}

}  // namespace onnxscope::cli
