#pragma once

#include "cli/command.h"
#include "cli/console.h"
#include "onnxscope/format/save.h"

// What the commands that write models share.
namespace onnxscope::cli {

// --external-data, and the rest of how weights are laid out.
void add_layout_options(Command& command, SaveOptions& given);

bool saves_as_text(const Path& path, const SaveOptions& options);
// Throws where a binary model would go to a terminal.
void spare_the_terminal(const Path& path, const SaveOptions& options);

// `options`, showing their progress on `line`.
SaveOptions with_progress(SaveOptions options, ProgressLine& line);

}  // namespace onnxscope::cli
