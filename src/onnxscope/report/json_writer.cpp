#include <fmt/format.h>

#include <cmath>

#include "onnxscope/base/unicode.h"
#include "onnxscope/report/fields.h"
#include "onnxscope/report/json.h"

namespace onnxscope {
namespace {

// Each section, and each item of a list that is a section, has a line of its own.
class JsonWriter final : public FieldVisitor {
 public:
  JsonWriter(std::string start, std::string_view only) : out_(std::move(start)), only_(only) {}

  std::string finish() && { return std::move(out_ += "\n}\n"); }

  void field(std::string_view name, Slot slot, WhenEmpty when_empty) override {
    const bool empty = std::visit([](const auto* value) { return is_empty(*value); }, slot);
    if ((empty && when_empty == WhenEmpty::kOmit) || !key(name)) return;
    if (empty && when_empty == WhenEmpty::kNull) {
      out_ += "null";
    } else {
      std::visit([&](const auto* value) { write(*value); }, slot);
    }
  }

  void object(std::string_view name, bool present, FunctionRef<void()> visit) override {
    if (present && key(name)) braces(visit);
  }

  void list(std::string_view name, size_t size, WhenEmpty when_empty, FunctionRef<void(size_t)> visit) override {
    if ((size == 0 && when_empty == WhenEmpty::kOmit) || !key(name)) return;
    out_ += '[';
    for (size_t i = 0; i < size; ++i) {
      separate(depth_ == 0 ? "\n  " : " ");
      braces([&] { visit(i); });
    }
    out_ += ']';
  }

 private:
  template <class T>
  static bool is_empty(const T& value) {
    if constexpr (requires { value.has_value(); }) return !value.has_value();
    if constexpr (requires { value.empty(); }) return value.empty();
    return false;
  }

  void separate(std::string_view space) {
    const bool first = out_.back() == '{' || out_.back() == '[';
    if (!first) out_ += ',';
    if (!first || space != " ") out_ += space;
  }

  bool key(std::string_view name) {
    if (depth_ == 0 && !only_.empty() && name != only_) return false;
    separate(depth_ == 0 ? "\n " : " ");
    ((out_ += '"') += name) += "\": ";
    return true;
  }

  void braces(FunctionRef<void()> visit) {
    out_ += '{';
    ++depth_;
    visit();
    --depth_;
    out_ += '}';
  }

  void write(bool value) { out_ += value ? "true" : "false"; }
  void write(int64_t value) { out_ += fmt::format_int(value).c_str(); }
  void write(double value) { out_ += std::isfinite(value) ? fmt::format("{}", value) : "null"; }
  void write(const std::string& value) { append_json_string(out_, value); }
  void write(const Report::Extent& extent) {
    std::visit([&](const auto& value) { write(value); }, extent);
  }

  template <class T>
  void write(const std::optional<T>& value) {
    if (value) return write(*value);
    out_ += "null";
  }

  template <class T>
  void write(const std::vector<T>& values) {
    out_ += '[';
    for (const T& value : values) {
      separate(" ");
      write(value);
    }
    out_ += ']';
  }

  std::string out_;
  std::string_view only_;
  int depth_ = 0;
};

}  // namespace

std::string render_json(const Report& report) {
  JsonWriter writer(fmt::format("{{\n \"format\": \"onnxscope-report\",\n \"version\": {}", Report::kVersion), {});
  visit_fields(writer, report);
  return std::move(writer).finish();
}

std::string render_json_section(const Report& report, std::string_view section) {
  JsonWriter writer("{", section);
  visit_fields(writer, report);
  return std::move(writer).finish();
}

}  // namespace onnxscope
