#include "onnxscope/report/rows.h"

#include <utility>

namespace onnxscope {
namespace {

class ListFinder final : public FieldVisitor {
 public:
  ListFinder(FieldVisitor& inner, std::string_view path) : inner_(inner), path_(path) {}

  void field(std::string_view name, Slot slot, WhenEmpty when_empty) override {
    if (inside_) inner_.field(name, slot, when_empty);
  }

  void object(std::string_view name, bool present, FunctionRef<void()> visit) override {
    if (inside_) {
      inner_.object(name, present, visit);
    } else if (present && path_ != name && path_.substr(0, path_.find('.')) == name) {
      const std::string_view outer = std::exchange(path_, path_.substr(name.size() + 1));
      visit();
      path_ = outer;
    }
  }

  void list(std::string_view name, size_t size, WhenEmpty when_empty, FunctionRef<void(size_t)> visit) override {
    if (!inside_ && name != path_) return;
    const bool was_inside = std::exchange(inside_, true);
    inner_.list(name, size, when_empty, visit);
    inside_ = was_inside;
  }

 private:
  FieldVisitor& inner_;
  std::string_view path_;
  bool inside_ = false;
};

class RowReader final : public FieldVisitor {
 public:
  explicit RowReader(FunctionRef<void(const std::vector<Cell>&)> take) : take_(take) {}

  void field(std::string_view name, Slot slot, WhenEmpty /*when_empty*/) override { row_.push_back({name, slot}); }

  void object(std::string_view /*name*/, bool /*present*/, FunctionRef<void()> /*visit*/) override {}

  void list(std::string_view /*name*/, size_t size, WhenEmpty /*when_empty*/,
            FunctionRef<void(size_t)> visit) override {
    if (std::exchange(started_, true)) return;
    for (size_t i = 0; i < size; ++i) {
      row_.clear();
      visit(i);
      take_(row_);
    }
  }

 private:
  FunctionRef<void(const std::vector<Cell>&)> take_;
  bool started_ = false;
  std::vector<Cell> row_;
};

}  // namespace

void visit_list(FieldVisitor& visitor, const Report& report, std::string_view list) {
  ListFinder finder(visitor, list);
  visit_fields(finder, report);
}

void for_each_row(const Report& report, std::string_view list, FunctionRef<void(const std::vector<Cell>&)> visit) {
  RowReader reader(visit);
  visit_list(reader, report, list);
}

}  // namespace onnxscope
