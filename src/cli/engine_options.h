#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "cli/command.h"
#include "onnxscope/commands/sweep.h"
#include "onnxscope/engines/onnxruntime/options.h"

// What the commands that run models share.
namespace onnxscope::cli {

void add_timeout_option(Command& command, std::optional<double>& timeout_s);
void add_onnxruntime_options(Command& command, OnnxruntimeOptions& given);
void add_openvino_option(Command& command, std::map<std::string, std::string>& given);

// For options that take a list with commas.
std::function<void(const std::string&)> appending_engines(std::vector<std::string>& engines);
std::function<void(const std::string&)> appending_threads(std::vector<int>& threads);

// "threads=1,2,4"
SweepPlan parse_sweep(std::string_view text);

}  // namespace onnxscope::cli
