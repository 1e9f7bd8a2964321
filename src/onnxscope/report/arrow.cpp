#include "onnxscope/report/arrow.h"

#include <array>
#include <cerrno>
#include <memory>
#include <new>
#include <utility>

#include "onnxscope/report/columns.h"

namespace onnxscope {
namespace {

using SharedColumn = std::shared_ptr<const ArrowColumn>;

// What an exported schema or array keeps alive. A reader may move a child out and release its parent first.
template <class Part>
struct Exported {
  SharedColumn column;
  std::vector<const void*> buffers;
  std::vector<Part> children;
  std::vector<Part*> child_pointers;

  ~Exported() {
    for (Part& child : children) {
      if (child.release != nullptr) child.release(&child);
    }
  }
};

void describe_column(Exported<ArrowSchema>& kept, ArrowSchema& schema) {
  constexpr std::array kFormats{"b", "l", "g", "U", "+L", "+s"};
  schema = {.format = kFormats[static_cast<int>(kept.column->type)],
            .name = kept.column->name.c_str(),
            .flags = ARROW_FLAG_NULLABLE};
}

void describe_column(Exported<ArrowArray>& kept, ArrowArray& array) {
  using enum ArrowColumn::Type;
  const ArrowColumn& column = *kept.column;
  kept.buffers = {column.nulls > 0 ? column.validity.data() : nullptr};
  if (column.type == kText || column.type == kList) kept.buffers.push_back(column.offsets.data());
  if (column.type != kList && column.type != kStruct) kept.buffers.push_back(column.values.data());
  array = {.length = column.length,
           .null_count = column.nulls,
           .n_buffers = std::ssize(kept.buffers),
           .buffers = kept.buffers.data()};
}

template <class Part>
void export_column(const SharedColumn& column, Part& part) {
  auto kept = std::make_unique<Exported<Part>>();
  kept->column = column;
  kept->children.resize(column->children.size());
  for (size_t i = 0; i < column->children.size(); ++i) {
    export_column(SharedColumn(column, &column->children[i]), kept->children[i]);
    kept->child_pointers.push_back(&kept->children[i]);
  }
  describe_column(*kept, part);
  part.n_children = std::ssize(kept->children);
  part.children = kept->child_pointers.data();
  part.private_data = kept.release();
  part.release = [](Part* released) {
    delete static_cast<Exported<Part>*>(released->private_data);
    released->release = nullptr;
  };
}

// All rows make one batch.
struct TableStream {
  SharedColumn table;
  bool was_read = false;

  static TableStream& of(ArrowArrayStream* stream) { return *static_cast<TableStream*>(stream->private_data); }

  template <class Part>
  int give(Part& part) const noexcept {
    try {
      export_column(table, part);
      return 0;
    } catch (const std::bad_alloc&) {
      return ENOMEM;
    }
  }
};

}  // namespace

void export_table(const Report& report, std::string_view list, ArrowArrayStream& stream) {
  stream.private_data = new TableStream{std::make_shared<const ArrowColumn>(columns_of(report, list))};
  stream.get_schema = [](ArrowArrayStream* self, ArrowSchema* schema) { return TableStream::of(self).give(*schema); };
  stream.get_next = [](ArrowArrayStream* self, ArrowArray* array) {
    *array = {};
    return std::exchange(TableStream::of(self).was_read, true) ? 0 : TableStream::of(self).give(*array);
  };
  stream.get_last_error = [](ArrowArrayStream*) { return "out of memory"; };
  stream.release = [](ArrowArrayStream* self) {
    delete &TableStream::of(self);
    self->release = nullptr;
  };
}

}  // namespace onnxscope
