#include <simdjson.h>

#include <cmath>

#include "onnxscope/base/encoding.h"
#include "onnxscope/base/error.h"
#include "onnxscope/base/json_syntax.h"
#include "onnxscope/report/fields.h"
#include "onnxscope/report/json.h"

namespace onnxscope {
namespace {

using JsonValue = simdjson::dom::element;

class JsonReader final : public FieldVisitor {
 public:
  explicit JsonReader(JsonValue root) : current_(root) {}

  void field(std::string_view name, Slot slot, WhenEmpty /*when_empty*/) override {
    if (const std::optional<JsonValue> value = find(name)) std::visit([&](auto* into) { read(*value, *into); }, slot);
  }

  void object(std::string_view name, bool /*present*/, FunctionRef<void()> visit) override {
    if (const std::optional<JsonValue> value = find(name)) enter(*value, visit);
  }

  void list(std::string_view name, size_t /*size*/, WhenEmpty /*when_empty*/,
            FunctionRef<void(size_t)> visit) override {
    const std::optional<JsonValue> value = find(name);
    if (!value) return;
    size_t index = 0;
    for (const JsonValue item : as<simdjson::dom::array>(*value, "a list")) enter(item, [&] { visit(index++); });
  }

 private:
  std::optional<JsonValue> find(std::string_view name) {
    JsonValue value;
    name_ = name;
    return current_[name].get(value) == simdjson::SUCCESS && !value.is_null() ? std::optional(value) : std::nullopt;
  }

  void enter(JsonValue value, FunctionRef<void()> visit) {
    as<simdjson::dom::object>(value, "an object");
    const JsonValue outer = std::exchange(current_, value);
    const std::string_view name = name_;
    visit();
    current_ = outer;
    name_ = name;
  }

  template <class T>
  T as(JsonValue value, std::string_view expected) const {
    T result{};
    require(value.get(result) == simdjson::SUCCESS, "the field '{}' must be {}", name_, expected);
    return result;
  }

  void read(JsonValue value, bool& into) const { into = as<bool>(value, "true or false"); }
  void read(JsonValue value, double& into) const { into = as<double>(value, "a number"); }
  void read(JsonValue value, std::string& into) const { into = as<std::string_view>(value, "text"); }

  // Some tools write every number as a float.
  void read(JsonValue value, int64_t& into) const {
    const double number = as<double>(value, "a whole number");
    const bool whole = !value.is_int64() && number == std::floor(number) && std::abs(number) < 0x1p63;
    into = whole ? static_cast<int64_t>(number) : as<int64_t>(value, "a whole number");
  }

  void read(JsonValue value, Report::Extent& into) const {
    if (value.is_string()) return read(value, into.emplace<std::string>());
    read(value, into.emplace<int64_t>());
  }

  template <class T>
  void read(JsonValue value, std::optional<T>& into) const {
    read(value, into.emplace());
  }

  template <class T>
  void read(JsonValue value, std::vector<T>& into) const {
    for (const JsonValue item : as<simdjson::dom::array>(value, "a list")) read(item, into.emplace_back());
  }

  JsonValue current_;
  std::string_view name_;
};

// Renderers follow these references without looking.
void check_references(const Report& report) {
  const auto check = [](Report::Count index, size_t size, std::string_view what) {
    require(!index || (*index >= 0 && *index < static_cast<int64_t>(size)),
            "the report refers to {} {}, which it lacks", what, index.value_or(0));
  };
  if (const std::optional<Report::Layers>& layers = report.layers) {
    for (const Report::Count position :
         {layers->first_parting, layers->worst, layers->first_nan, layers->first_infinity, layers->first_overflow})
      check(position, report.tensors.size(), "tensor");
  }
  for (size_t i = 0; i < report.nodes.size(); ++i) {
    require(report.nodes[i].id == i, "the report's nodes are not in the order of their ids");
    check(report.nodes[i].parent, i, "the enclosing node");
  }
  for (size_t i = 0; i < report.kernels.size(); ++i) {
    for (const int64_t node : report.kernels[i].nodes) check(node, report.nodes.size(), "node");
    check(report.kernels[i].parent, i, "the enclosing kernel");
  }
  for (const Report::RemovedNode& node : report.removed_nodes) check(node.id, report.nodes.size(), "node");
  for (const Report::Span& span : report.timeline) check(span.kernel, report.kernels.size(), "kernel");
  for (const Report::Finding& finding : report.findings) {
    for (const int64_t kernel : finding.kernels) check(kernel, report.kernels.size(), "kernel");
  }
  if (report.tuning) check(report.tuning->best, report.candidates.size(), "candidate");
  if (report.memory) check(report.memory->peak_node, report.nodes.size(), "node");
}

}  // namespace

bool looks_like_report(std::string_view contents) {
  const size_t first = contents.find_first_not_of(" \t\r\n");
  return first != std::string_view::npos && contents[first] == '{' &&
         contents.find("\"onnxscope-report\"") != std::string_view::npos;
}

Report parse_report(std::string_view json) {
  simdjson::dom::parser parser;
  const JsonValue root = parse_json(parser, json);
  std::string_view format;
  double version = 0;
  require(root["format"].get(format) == simdjson::SUCCESS && format == "onnxscope-report" &&
              root["version"].get(version) == simdjson::SUCCESS,
          "this is not an onnxscope report: write one with -o report.json");
  require(version <= Report::kVersion, "the report has version {}, and this onnxscope reads up to {}: upgrade it",
          version, Report::kVersion);
  Report report;
  JsonReader reader(root);
  visit_fields(reader, report);
  check_references(report);
  return report;
}

Report load_report(const Path& path) {
  return naming_file(path, [&] { return parse_report(as_utf8(map_file(path)).text()); });
}

}  // namespace onnxscope
