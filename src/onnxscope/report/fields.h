#pragma once

#include <string_view>
#include <variant>

#include "onnxscope/base/function_ref.h"
#include "onnxscope/report/report.h"

namespace onnxscope {

// A Report's fields are listed once, in fields.cpp. JSON, CSV and Arrow are visitors of that list.
class FieldVisitor {
 public:
  using Slot = std::variant<bool*, int64_t*, double*, std::string*, Report::Count*, Report::Measure*, Report::Extents*,
                            std::vector<int64_t>*, std::vector<double>*, std::vector<std::string>*>;

  // What JSON has for an empty string or an unknown figure.
  enum class WhenEmpty { kKeep, kNull, kOmit };

  virtual ~FieldVisitor() = default;
  virtual void field(std::string_view name, Slot slot, WhenEmpty when_empty) = 0;
  // `visit` makes the object present, and visits its fields.
  virtual void object(std::string_view name, bool present, FunctionRef<void()> visit) = 0;
  // `visit` visits one item's fields, adding it where `index` is past the end.
  virtual void list(std::string_view name, size_t size, WhenEmpty when_empty,
                    FunctionRef<void(size_t index)> visit) = 0;
};

void visit_fields(FieldVisitor& visitor, Report& report);

// For a visitor that only reads.
inline void visit_fields(FieldVisitor& visitor, const Report& report) {
  visit_fields(visitor, const_cast<Report&>(report));
}

}  // namespace onnxscope
