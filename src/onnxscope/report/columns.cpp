#include "onnxscope/report/columns.h"

#include <type_traits>
#include <utility>

#include "onnxscope/base/error.h"
#include "onnxscope/base/unicode.h"
#include "onnxscope/report/rows.h"

namespace onnxscope {
namespace {

using ColumnType = ArrowColumn::Type;

template <class T>
concept Optional = requires(T value) { value.has_value(); };

// A shape's sizes are text, since some are formulas.
template <class T>
ArrowColumn column_for(std::string_view name) {
  if constexpr (Optional<T>) {
    return column_for<typename T::value_type>(name);
  } else if constexpr (std::is_same_v<T, std::string> || std::is_same_v<T, Report::Extent>) {
    return {std::string(name), ColumnType::kText};
  } else if constexpr (std::is_same_v<T, bool>) {
    return {std::string(name), ColumnType::kBoolean};
  } else if constexpr (std::is_arithmetic_v<T>) {
    return {std::string(name), std::is_integral_v<T> ? ColumnType::kInteger : ColumnType::kReal};
  } else {
    ArrowColumn list{std::string(name), ColumnType::kList};
    list.children.push_back(column_for<typename T::value_type>("item"));
    return list;
  }
}

// Gives a blank report every object and one item in every list, and notes the columns that this shows.
class ColumnFinder final : public FieldVisitor {
 public:
  ArrowColumn root;

  void field(std::string_view name, Slot slot, WhenEmpty /*when_empty*/) override {
    parent_->children.push_back(std::visit([&]<class T>(T*) { return column_for<T>(name); }, slot));
  }

  void object(std::string_view name, bool /*present*/, FunctionRef<void()> visit) override {
    ArrowColumn* outer = std::exchange(parent_, &parent_->children.emplace_back(ArrowColumn{std::string(name)}));
    visit();
    parent_ = outer;
  }

  void list(std::string_view name, size_t /*size*/, WhenEmpty /*when_empty*/,
            FunctionRef<void(size_t)> visit) override {
    object(name, true, [&] { object("item", true, [&] { visit(0); }); });
    parent_->children.back().type = ColumnType::kList;
  }

 private:
  ArrowColumn* parent_ = &root;
};

void append_bit(std::string& bits, int64_t index, bool set) {
  if (index % 8 == 0) bits += '\0';
  if (set) bits.back() = static_cast<char>(bits.back() | 1 << index % 8);
}

// Ends a row whose value is already in place.
void end_row(ArrowColumn& column, bool valid) {
  if (column.type == ColumnType::kText) column.offsets.push_back(std::ssize(column.values));
  if (column.type == ColumnType::kList) column.offsets.push_back(column.children.front().length);
  append_bit(column.validity, column.length++, valid);
  column.nulls += valid ? 0 : 1;
}

void append_null(ArrowColumn& column) {
  if (column.type == ColumnType::kBoolean) append_bit(column.values, column.length, false);
  if (column.type == ColumnType::kInteger || column.type == ColumnType::kReal) column.values.append(8, '\0');
  if (column.type == ColumnType::kStruct) {
    for (ArrowColumn& child : column.children) append_null(child);
  }
  end_row(column, false);
}

template <class T>
void append_cell(ArrowColumn& column, const T& value) {
  if constexpr (Optional<T>) {
    value ? append_cell(column, *value) : append_null(column);
  } else if constexpr (std::is_same_v<T, Report::Extent>) {
    append_cell(column, std::visit([](const auto& size) { return fmt::format("{}", size); }, value));
  } else {
    if constexpr (std::is_same_v<T, std::string>) {
      column.values += well_formed_utf8(value);
    } else if constexpr (std::is_same_v<T, bool>) {
      append_bit(column.values, column.length, value);
    } else if constexpr (std::is_arithmetic_v<T>) {
      column.values.append(reinterpret_cast<const char*>(&value), sizeof(value));
    } else {
      for (const auto& item : value) append_cell(column.children.front(), item);
    }
    end_row(column, true);
  }
}

class ColumnFiller final : public FieldVisitor {
 public:
  explicit ColumnFiller(ArrowColumn& root) : next_(root.children.data()) {}

  void field(std::string_view /*name*/, Slot slot, WhenEmpty when_empty) override {
    ArrowColumn& column = *next_++;
    std::string* const* text = std::get_if<std::string*>(&slot);
    if (text != nullptr && (*text)->empty() && when_empty != WhenEmpty::kKeep) return append_null(column);
    std::visit([&](const auto* value) { append_cell(column, *value); }, slot);
  }

  void object(std::string_view /*name*/, bool present, FunctionRef<void()> visit) override {
    ArrowColumn& column = *next_++;
    present ? fill_struct(column, visit) : append_null(column);
  }

  void list(std::string_view /*name*/, size_t size, WhenEmpty /*when_empty*/,
            FunctionRef<void(size_t)> visit) override {
    ArrowColumn& column = *next_++;
    for (size_t i = 0; i < size; ++i) fill_struct(column.children.front(), [&] { visit(i); });
    end_row(column, true);
  }

 private:
  void fill_struct(ArrowColumn& column, FunctionRef<void()> visit) {
    ArrowColumn* after = std::exchange(next_, column.children.data());
    visit();
    next_ = after;
    end_row(column, true);
  }

  ArrowColumn* next_;
};

}  // namespace

ArrowColumn columns_of(const Report& report, std::string_view list) {
  Report blank;
  ColumnFinder everything, table;
  visit_fields(everything, blank);
  visit_list(table, blank, list);
  require(!table.root.children.empty(), "a report has no list '{}'", list);
  ColumnFiller filler(table.root);
  visit_list(filler, report, list);
  return std::move(table.root.children.front().children.front());
}

}  // namespace onnxscope
