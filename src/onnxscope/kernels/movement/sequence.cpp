#include "onnxscope/ops/sequence.h"

#include "onnxscope/kernels/families.h"
#include "onnxscope/kernels/movement/layout.h"
#include "onnxscope/ops/layout.h"
#include "onnxscope/ops/rules.h"

namespace onnxscope {
namespace {

const std::vector<Tensor>& items_of(const KernelCall& call) {
  require(call.input_datum(0).kind == Datum::Kind::kSequence, "input 0 must be a sequence");
  return call.input_datum(0).sequence;
}

// A tensor's memory may be reused once the call ends.
Datum kept(const Datum& datum) { return datum.kind == Datum::Kind::kTensor ? datum.tensor.clone() : datum; }

void construct_sequence(KernelCall& call) {
  std::vector<Tensor> items;
  items.reserve(call.input_count());
  for (int i = 0; i < call.input_count(); ++i) items.push_back(call.input(i).clone());
  call.set_output(0, std::move(items));
}

void insert_into_sequence(KernelCall& call) {
  std::vector<Tensor> items = items_of(call);
  const int64_t length = std::ssize(items);
  require(items.empty() || items.front().type() == call.input(1).type(), "the items of a sequence must have one type");
  const int64_t position = call.has_input(2) ? sequence_position(call.input(2).int_at(0), length, true) : length;
  items.insert(items.begin() + position, call.input(1).clone());
  call.set_output(0, std::move(items));
}

void erase_from_sequence(KernelCall& call) {
  std::vector<Tensor> items = items_of(call);
  items.erase(items.begin() + sequence_position(call.has_input(1) ? call.input(1).int_at(0) : -1, std::ssize(items)));
  call.set_output(0, std::move(items));
}

void take_from_sequence(KernelCall& call) {
  const std::vector<Tensor>& items = items_of(call);
  call.set_output(0, items[sequence_position(call.input(1).int_at(0), std::ssize(items))].clone());
}

void measure_sequence(KernelCall& call) { *call.output(0).mutable_data<int64_t>() = std::ssize(items_of(call)); }

Kernel make_split_to_sequence(KernelSetup& setup) {
  const bool keep_axis = setup.attributes().flag("keepdims", true) || setup.has_input(1);
  return [keep_axis, listed_axis = setup.attributes().integer("axis", 0)](KernelCall& call) {
    const Tensor& x = call.input(0);
    const Tensor* given = call.optional_input(1);
    const int64_t axis = normalize_axis(listed_axis, x.rank());
    const AxisSplit split(x.shape(), axis);
    const Dims sizes = given != nullptr && given->rank() > 0
                           ? to_dims(given->to_ints())
                           : equal_parts(split.extent, given != nullptr ? given->int_at(0) : 1);
    check_split_sizes(sizes, split.extent);
    std::vector<Tensor> items;
    int64_t offset = 0;
    for (const Dim& size : sizes) {
      Shape shape = x.shape();
      shape[axis] = *size.constant();
      if (!keep_axis) shape.erase(shape.begin() + axis);
      offset += extract_part(x, split, offset, items.emplace_back(x.type(), std::move(shape)));
    }
    call.set_output(0, std::move(items));
  };
}

Kernel make_concat_from_sequence(KernelSetup& setup) {
  setup.attributes().ignore({"new_axis"});
  return [axis = setup.attributes().integer("axis")](KernelCall& call) {
    require(!items_of(call).empty(), "the sequence is empty");
    Tensor& y = call.output(0);
    const AxisSplit split(y.shape(), normalize_axis(axis, y.rank()));
    int64_t offset = 0;
    for (const Tensor& item : items_of(call)) offset += insert_part(item, split, offset, y);
  };
}

bool holds_element(const KernelCall& call) {
  return call.has_input(0) && call.input_datum(0).kind != Datum::Kind::kNone;
}

void wrap_in_optional(KernelCall& call) { call.set_output(0, call.has_input(0) ? kept(call.input_datum(0)) : Datum()); }

void test_optional(KernelCall& call) { *call.output(0).mutable_data<bool>() = holds_element(call); }

void unwrap_optional(KernelCall& call) {
  require(holds_element(call), "the optional is empty");
  wrap_in_optional(call);
}

}  // namespace

void add_sequence_kernels(KernelTable& table) {
  const auto add = [&](std::string_view name, void (*kernel)(KernelCall&)) {
    table.add({kOnnx, name, [kernel](KernelSetup& setup) {
                 setup.attributes().ignore({"dtype", "type"});
                 return kernel;
               }});
  };
  add("SequenceEmpty", construct_sequence);
  add("SequenceConstruct", construct_sequence);
  add("SequenceInsert", insert_into_sequence);
  add("SequenceErase", erase_from_sequence);
  add("SequenceAt", take_from_sequence);
  add("SequenceLength", measure_sequence);
  add("Optional", wrap_in_optional);
  add("OptionalHasElement", test_optional);
  add("OptionalGetElement", unwrap_optional);
  table.add({kOnnx, "SplitToSequence", make_split_to_sequence});
  table.add({kOnnx, "ConcatFromSequence", make_concat_from_sequence});
}

}  // namespace onnxscope
