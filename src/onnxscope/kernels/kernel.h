#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "onnxscope/graph/attributes.h"
#include "onnxscope/graph/fact.h"
#include "onnxscope/ops/operator.h"

namespace onnxscope {

// One execution of a kernel. The operator's shape rule has accepted the inputs' shapes, so what is left to check is
// their contents, such as indices. Inputs are aligned, and may be empty. Each tensor output whose shape the rule knew
// is allocated already, uninitialised.
class KernelCall {
 public:
  // Omitted inputs and outputs are null.
  KernelCall(std::span<const Datum* const> inputs, std::span<Datum* const> outputs)
      : inputs_(inputs), outputs_(outputs) {}

  int input_count() const { return static_cast<int>(inputs_.size()); }
  bool has_input(int index) const { return index < input_count() && inputs_[index] != nullptr; }
  const Datum& input_datum(int index) const;
  const Tensor& input(int index) const;
  const Tensor* optional_input(int index) const { return has_input(index) ? &input(index) : nullptr; }

  int output_count() const { return static_cast<int>(outputs_.size()); }
  bool has_output(int index) const { return index < output_count() && outputs_[index] != nullptr; }
  Tensor& output(int index) const;
  Tensor* optional_output(int index) const { return has_output(index) ? &output(index) : nullptr; }
  // For sequences, optionals and sizes that depend on the data. An input's memory may be reused once the call ends, so
  // clone() a tensor input before keeping it; the items of a sequence are safe to share.
  void set_output(int index, Datum datum) const;

  // Set by a kernel that does other arithmetic than the model states, as Winograd's convolution does.
  std::optional<int64_t> executed_macs;

 private:
  std::span<const Datum* const> inputs_;
  std::span<Datum* const> outputs_;
};

// Several threads may call one kernel at once.
using Kernel = std::function<void(KernelCall&)>;

// What is known when a kernel is made. Making one parses attributes, packs weights, and throws `unsupported` for what
// the kernel could not compute. Its inputs will have the types given here. An attribute that it never reads is refused.
class KernelSetup {
 public:
  // Omitted inputs are null. Shapes may be symbolic or unknown; `constant` is set for what is the same in every call.
  KernelSetup(const Node& node, std::span<const Fact* const> inputs)
      : node_(node), attributes_(node), inputs_(inputs) {}

  const Node& node() const { return node_; }
  int opset() const { return node_.opset; }
  const Attributes& attributes() const { return attributes_; }

  int input_count() const { return static_cast<int>(inputs_.size()); }
  bool has_input(int index) const { return index < input_count() && inputs_[index] != nullptr; }
  const Fact& input(int index) const;
  DataType type(int index) const { return input(index).type; }
  // Refuses any other type. An omitted input passes.
  void require_type(int index, std::initializer_list<DataType> types) const;
  [[noreturn]] void refuse_type(int index) const;

  // Null unless it is constant. It may lie unaligned in the mapped file.
  const Tensor* constant(int index) const { return has_input(index) ? input(index).constant.get() : nullptr; }
  // Promises that calls will read only this constant's type and shape, so that its elements need not be kept.
  void mark_packed(int index) { packed_inputs_ |= uint64_t{1} << index; }
  bool is_packed(int index) const { return index < 64 && (packed_inputs_ >> index & 1) != 0; }

 private:
  const Node& node_;
  Attributes attributes_;
  std::span<const Fact* const> inputs_;
  uint64_t packed_inputs_ = 0;
};

// How a kernel's first output may share memory with its first input.
enum class Aliasing {
  kNone,
  kInPlace,  // it is still right when both are one buffer, of one size and element width
  kView,     // the output is the input's bytes under another shape: the runtime need not call the kernel at all
};

struct KernelRow {
  std::string_view domain;
  std::string_view name;
  std::function<Kernel(KernelSetup&)> make;
  Aliasing aliasing = Aliasing::kNone;
};

class KernelTable {
 public:
  static const KernelTable& standard();

  void add(KernelRow row);
  const KernelRow* find(const Operator& op) const;
  std::vector<const KernelRow*> rows() const;

 private:
  std::map<std::pair<std::string_view, std::string_view>, KernelRow> rows_;  // by name and domain
};

// Calls the row's `make`, and refuses the attributes that it left unread.
Kernel make_kernel(const KernelRow& row, KernelSetup& setup);

// Computes a node once, into new tensors. `inputs` are constants, or null where omitted; `outputs` are the facts that
// the shape rule gave for them.
std::vector<Datum> evaluate(const KernelRow& row, const Node& node, std::span<const Fact* const> inputs,
                            std::span<const Fact> outputs);

}  // namespace onnxscope
