#include "cli/engine_options.h"

#include <algorithm>
#include <climits>
#include <map>
#include <string>

#include "onnxscope/base/error.h"
#include "onnxscope/base/text.h"

namespace onnxscope::cli {
namespace {

auto setting_in(std::map<std::string, std::string>& settings) {
  return [&settings](const std::string& text) {
    const size_t equals = text.find('=');
    require(equals != std::string::npos && equals > 0, "expected KEY=VALUE, not '{}'", text);
    settings[text.substr(0, equals)] = text.substr(equals + 1);
  };
}

}  // namespace

void add_timeout_option(Command& command, std::optional<double>& timeout_s) {
  command.options.push_back({"--timeout", "SECONDS",
                             "Give up on an engine that takes longer to open a model, or for one run",
                             [&](const std::string& text) { timeout_s = parse_seconds(text); }});
}

void add_onnxruntime_options(Command& command, OnnxruntimeOptions& given) {
  using Text = const std::string&;
  command.options.insert(
      command.options.end(),
      {{"--python", "PATH", "The Python that has onnxruntime or OpenVINO", [&](Text text) { given.python = text; }},
       {"--provider", "NAME,...", "onnxruntime's execution providers, such as tensorrt,cuda; or a plug-in's library",
        [&](Text text) { given.provider = text; }},
       {"--opt-level", "disable|basic|extended|all", "onnxruntime's graph optimisations",
        [&](Text text) { given.opt_level = text; }},
       {"--provider-option", "KEY=VALUE", "Passed on to the provider", setting_in(given.provider_options), true},
       {"--session-option", "KEY=VALUE", "Passed on to the session", setting_in(given.session_options), true},
       reading({"--custom-op-library", "FILE", "A library of operators for onnxruntime",
                [&](Text text) { given.custom_op_libraries.emplace_back(text); }, true})});
}

void add_openvino_option(Command& command, std::map<std::string, std::string>& given) {
  command.options.push_back(
      {"--engine-option", "KEY=VALUE", "One of OpenVINO's properties, or its DEVICE", setting_in(given), true});
}

std::function<void(const std::string&)> appending_engines(std::vector<std::string>& engines) {
  return [&engines](const std::string& text) {
    for (const std::string_view name : words_between(text, ", ")) engines.push_back(lowercase(name));
  };
}

std::function<void(const std::string&)> appending_threads(std::vector<int>& threads) {
  return [&threads](const std::string& text) {
    for (const std::string_view count : words_between(text, ", "))
      threads.push_back(std::min<int64_t>(parse_integer(count), INT_MAX));
  };
}

SweepPlan parse_sweep(std::string_view text) {
  const size_t equals = text.rfind('=');
  require(equals != std::string_view::npos && equals > 0, "expected something like threads=1,2,4, not '{}'", text);
  SweepPlan plan{std::string(text.substr(0, equals))};
  for (const std::string_view value : words_between(text.substr(equals + 1), ", "))
    plan.values.push_back(parse_integer(value, 1));
  return plan;
}

}  // namespace onnxscope::cli
