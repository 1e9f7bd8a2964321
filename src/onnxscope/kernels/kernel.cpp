#include "onnxscope/kernels/kernel.h"

#include <algorithm>

namespace onnxscope {

const Datum& KernelCall::input_datum(int index) const {
  require(has_input(index), "input {} is missing", index);
  return *inputs_[index];
}

const Tensor& KernelCall::input(int index) const {
  const Datum& datum = input_datum(index);
  require(datum.kind == Datum::Kind::kTensor, "input {} must be a tensor", index);
  return datum.tensor;
}

Tensor& KernelCall::output(int index) const {
  require(has_output(index), "output {} is missing", index);
  require(outputs_[index]->kind == Datum::Kind::kTensor, "the inputs do not determine the shape of output {}", index);
  return outputs_[index]->tensor;
}

void KernelCall::set_output(int index, Datum datum) const {
  if (!has_output(index)) return;
  Tensor& planned = outputs_[index]->tensor;
  if (outputs_[index]->kind != Datum::Kind::kTensor || planned.type() == DataType::kString) {
    *outputs_[index] = std::move(datum);
    return;
  }
  // Its place in memory is settled, and its readers look there.
  require(datum.tensor.type() == planned.type() && datum.tensor.shape() == planned.shape(),
          "output {} is not of the type and shape that its inputs call for", index);
  std::ranges::copy(datum.tensor.bytes().span(), planned.mutable_data());
}

const Fact& KernelSetup::input(int index) const {
  require(has_input(index), "input {} is missing", index);
  return *inputs_[index];
}

void KernelSetup::require_type(int index, std::initializer_list<DataType> types) const {
  if (has_input(index) && std::ranges::find(types, type(index)) == types.end()) refuse_type(index);
}

void KernelSetup::refuse_type(int index) const {
  unsupported("no kernel takes {} as input {}", type_text(input(index)), index);
}

void KernelTable::add(KernelRow row) {
  const std::pair key(row.name, row.domain);
  rows_.insert_or_assign(key, std::move(row));
}

const KernelRow* KernelTable::find(const Operator& op) const {
  const auto found = rows_.find({op.name, op.domain});
  return found == rows_.end() ? nullptr : &found->second;
}

std::vector<const KernelRow*> KernelTable::rows() const {
  std::vector<const KernelRow*> all;
  all.reserve(rows_.size());
  for (const auto& [key, row] : rows_) all.push_back(&row);
  return all;
}

Kernel make_kernel(const KernelRow& row, KernelSetup& setup) {
  Kernel kernel = row.make(setup);
  for (const std::string_view name : setup.attributes().unread())
    unsupported("no kernel takes the attribute '{}'", name);
  return kernel;
}

std::vector<Datum> evaluate(const KernelRow& row, const Node& node, std::span<const Fact* const> inputs,
                            std::span<const Fact> outputs) {
  KernelSetup setup(node, inputs);
  const Kernel kernel = make_kernel(row, setup);

  std::vector<Datum> arguments(inputs.size());
  std::vector<const Datum*> given(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i] == nullptr) continue;
    const Tensor& tensor = *inputs[i]->constant;
    given[i] = &(arguments[i] = setup.is_packed(static_cast<int>(i)) ? tensor : tensor.aligned());
  }
  std::vector<Datum> results(outputs.size());
  std::vector<Datum*> wanted(outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!node.has_output(i)) continue;
    wanted[i] = &results[i];
    if (std::optional<Shape> shape = outputs[i].shape ? to_constants(*outputs[i].shape) : std::nullopt) {
      results[i] = Tensor(outputs[i].type, std::move(*shape));
    }
  }
  KernelCall call(given, wanted);
  kernel(call);
  return results;
}

}  // namespace onnxscope
