#include "onnxscope/checker/utf8.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "onnxscope/base/unicode.h"
#include "onnxscope/format/reflection.h"

namespace onnxscope {
namespace {

bool is_well_formed(const std::string& text) {
  return std::ranges::all_of(text, [](unsigned char c) { return c < 0x80; }) || well_formed_utf8(text) == text;
}

void check_texts_in(const Message& message, std::vector<std::string_view>& path, Problems& problems) {
  const auto check = [&](const std::string& text) {
    if (is_well_formed(text)) return;
    problems.add(problem::kInvalidText, "{} holds invalid UTF-8", fmt::to_string(fmt::join(path, ".")));
  };
  for (const Field& field : schema_of(message.kind()).fields) {
    if (field.binary) continue;
    path.push_back(field.name);
    field.visit(message,
                Overloaded{check, [&](const std::vector<std::string>& texts) { std::ranges::for_each(texts, check); },
                           [](const auto&) {}});
    for (const MessagePtr& child : children_in(message, field)) check_texts_in(*child, path, problems);
    path.pop_back();
  }
}

}  // namespace

void check_utf8(const ModelProto& model, Problems& problems) {
  std::vector<std::string_view> path{"model"};
  check_texts_in(model, path, problems);
}

}  // namespace onnxscope
