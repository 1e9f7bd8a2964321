#include <utility>

#include "onnxscope/base/json_writer.h"
#include "onnxscope/report/fields.h"
#include "onnxscope/report/json.h"

namespace onnxscope {
namespace {

class ReportWriter final : public FieldVisitor {
 public:
  // Without `only`, it writes every section.
  explicit ReportWriter(JsonWriter& json, std::string_view only = {}) : json_(json), only_(only) {}

  void field(std::string_view name, Slot slot, WhenEmpty when_empty) override {
    const bool empty = std::visit([](const auto* value) { return is_empty(*value); }, slot);
    if ((empty && when_empty == WhenEmpty::kOmit) || !is_wanted(name)) return;
    if (empty && when_empty == WhenEmpty::kNull) return json_.member(name, std::nullopt);
    std::visit([&](const auto* value) { json_.member(name, *value); }, slot);
  }

  void object(std::string_view name, bool present, FunctionRef<void()> visit) override {
    if (present && is_wanted(name)) json_.key(name).object(visit);
  }

  void list(std::string_view name, size_t size, WhenEmpty when_empty, FunctionRef<void(size_t)> visit) override {
    if ((size == 0 && when_empty == WhenEmpty::kOmit) || !is_wanted(name)) return;
    json_.key(name).list([&] {
      for (size_t i = 0; i < size; ++i) json_.object([&] { visit(i); });
    });
  }

 private:
  template <class T>
  static bool is_empty(const T& value) {
    if constexpr (requires { value.has_value(); }) return !value.has_value();
    if constexpr (requires { value.empty(); }) return value.empty();
    return false;
  }

  bool is_wanted(std::string_view name) const { return only_.empty() || json_.depth() > 1 || name == only_; }

  JsonWriter& json_;
  std::string_view only_;
};

}  // namespace

std::string render_json(const Report& report) {
  JsonWriter json;
  json.member("format", "onnxscope-report");
  json.member("version", Report::kVersion);
  ReportWriter writer(json);
  visit_fields(writer, report);
  return std::move(json).finish();
}

std::string render_json_section(const Report& report, std::string_view section) {
  JsonWriter json;
  ReportWriter writer(json, section);
  visit_fields(writer, report);
  return std::move(json).finish();
}

}  // namespace onnxscope
