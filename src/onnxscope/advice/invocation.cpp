#include "onnxscope/advice/invocation.h"

#include <fmt/format.h>

#include <algorithm>

namespace onnxscope {
namespace {

std::string shell_word(std::string_view text) {
  const auto is_plain = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
           std::string_view("_-+=.,/:@%").find(c) != std::string_view::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return std::string(text);
  std::string quoted = "'";
  for (const char c : text) c == '\'' ? quoted += R"('\'')" : quoted += c;
  return quoted + "'";
}

std::string model_word(const std::string& model) {
  return model.empty() || model == "-" ? "MODEL" : shell_word(model.starts_with('-') ? "./" + model : model);
}

std::string option_words(const std::vector<Invocation::Option>& options) {
  std::string words;
  for (const auto& [flag, value] : options)
    words += value.empty() ? "" : fmt::format(" {} {}", flag, shell_word(value));
  return words;
}

}  // namespace

std::string Invocation::command(std::string_view verb, std::initializer_list<Option> changes) const {
  std::vector<Option> all = options;
  std::erase_if(all, [&](const Option& option) { return std::ranges::count(changes, option.flag, &Option::flag) > 0; });
  all.insert(all.end(), changes);
  return fmt::format("onnxscope {} {}{}", verb, model_word(model), option_words(all));
}

std::string Invocation::comparison_with_changed() const {
  return fmt::format("onnxscope compare {} CHANGED.onnx{}", model_word(model), option_words(options));
}

std::string Invocation::inexact_tuning() const {
  return command("tune", {{"--data", "SAMPLES"}, {"--tolerance", "1%"}});
}

std::string Invocation::rewriting() const {
  return fmt::format("onnxscope rewrite {} rewritten.onnx --check", model_word(model));
}

Invocation invocation_in(const Report& report) {
  Invocation invocation{report.model ? report.model->path : ""};
  for (const Report::Dimension& dimension : report.dimensions) {
    if (dimension.source == "given" && dimension.value)
      invocation.options.push_back({"--dim", fmt::format("{}={}", dimension.name, *dimension.value)});
  }
  if (report.engine && report.engine->device == DeviceKind::kGpu)
    invocation.options.push_back({"--provider", report.engine->provider});
  return invocation;
}

}  // namespace onnxscope
