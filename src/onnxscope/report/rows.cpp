#include "onnxscope/report/rows.h"

namespace onnxscope {
namespace {

class RowFinder final : public FieldVisitor {
 public:
  RowFinder(std::string_view path, FunctionRef<void(const std::vector<Cell>&)> visit) : path_(path), visit_(visit) {}

  void field(std::string_view name, Slot slot, WhenEmpty /*when_empty*/) override {
    if (in_row_) row_.push_back({name, slot});
  }

  void object(std::string_view name, bool present, FunctionRef<void()> visit) override {
    if (in_row_ || !present || path_.substr(0, path_.find('.')) != name || path_ == name) return;
    const std::string_view outer = path_;
    path_.remove_prefix(name.size() + 1);
    visit();
    path_ = outer;
  }

  void list(std::string_view name, size_t size, WhenEmpty /*when_empty*/, FunctionRef<void(size_t)> visit) override {
    if (in_row_ || name != path_) return;
    in_row_ = true;
    for (size_t i = 0; i < size; ++i) {
      row_.clear();
      visit(i);
      visit_(row_);
    }
    in_row_ = false;
  }

 private:
  std::string_view path_;
  FunctionRef<void(const std::vector<Cell>&)> visit_;
  bool in_row_ = false;
  std::vector<Cell> row_;
};

}  // namespace

void for_each_row(const Report& report, std::string_view list, FunctionRef<void(const std::vector<Cell>&)> visit) {
  RowFinder finder(list, visit);
  visit_fields(finder, report);
}

}  // namespace onnxscope
