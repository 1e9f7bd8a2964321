#include "onnxscope/ops/recurrent.h"

#include "onnxscope/ops/families.h"
#include "onnxscope/ops/input_checks.h"
#include "onnxscope/ops/rules.h"

namespace onnxscope {
namespace {

using Layer = RecurrentAttributes;

Layer::Cell cell_of(std::string_view op_type) {
  if (op_type == "RNN") return Layer::Cell::kPlain;
  return op_type == "GRU" ? Layer::Cell::kGru : Layer::Cell::kLstm;
}

// The default activations, where a sigmoid is four steps, and what mixes the gates.
int64_t cell_steps(Layer::Cell cell) {
  if (cell == Layer::Cell::kPlain) return 1;
  return cell == Layer::Cell::kGru ? 14 : 18;
}

Dim hidden_size(const OpContext& context, const Layer& layer) {
  if (context.attributes().has("hidden_size")) return positive_attribute(context.attributes(), "hidden_size");
  return context.shape(Layer::kRecurrence, 3)[layer.quantized ? 1 : 2];
}

void recurrent_shape(OpContext& context) {
  const Layer layer(context.attributes(), context.node());
  const Dims& x = context.shape(Layer::kX, 3);
  const Dim& steps = x[layer.batch_first ? 1 : 0];
  const Dim& batch = x[layer.batch_first ? 0 : 1];
  const Dim hidden = hidden_size(context, layer);
  const Dim directions = layer.directions();
  const Dims state = layer.batch_first ? Dims{batch, directions, hidden} : Dims{directions, batch, hidden};
  context.set_shape(
      0, layer.batch_first ? Dims{batch, steps, directions, hidden} : Dims{steps, directions, batch, hidden});
  for (const int i : {1, 2}) context.set_shape(i, state);

  const Dim width = layer.gates() * hidden;
  for (const auto& [index, depth] : {std::pair{Layer::kWeights, x[2]}, {Layer::kRecurrence, hidden}}) {
    require_shape(context, index, {directions, layer.quantized ? depth : width, layer.quantized ? width : depth});
  }
  require_shape(context, Layer::kBias, {directions, 2 * width});
  require_shape(context, Layer::kLengths, {batch});
  for (const int i : {Layer::kInitialHidden, Layer::kInitialCell})
    require_shape(context, i, {state[0], state[1], hidden});
  require_shape(context, Layer::kPeepholes, {directions, 3 * hidden});
}

Cost recurrent_cost(const OpContext& context) {
  const Layer layer(context.attributes(), context.node());
  const Dims& x = context.shape(Layer::kX, 3);
  const Dim hidden = hidden_size(context, layer);
  const Dim units = x[0] * x[1] * layer.directions() * hidden;
  const int64_t each_gate = context.has_input(Layer::kBias) ? 3 : 1;
  const int64_t mixing = cell_steps(layer.cell) + (context.has_input(Layer::kPeepholes) ? 6 : 0);
  return {.macs = units * layer.gates() * (x[2] + hidden),
          .other_flops = units * ((layer.gates() * each_gate) + mixing),
          .mac_type = context.type(Layer::kWeights)};
}

}  // namespace

RecurrentAttributes::RecurrentAttributes(const Attributes& attributes, const Node& node)
    : cell(cell_of(node.op_type)),
      direction(static_cast<Direction>(attributes.choice("direction", {"forward", "reverse", "bidirectional"}))),
      batch_first(attributes.flag("layout")),
      quantized(node.op_type == "DynamicQuantizeLSTM") {
  attributes.ignore({"hidden_size", "output_sequence"});
}

void add_recurrent_operators(OperatorTable& table) {
  constexpr uint32_t kSettings = inputs_at(Layer::kLengths);
  table.add({kOnnx, "RNN", 1, {3, 6}, {0, 2}, recurrent_shape, recurrent_cost, kSettings});
  table.add({kOnnx, "GRU", 1, {3, 6}, {0, 2}, recurrent_shape, recurrent_cost, kSettings});
  table.add({kOnnx, "LSTM", 1, {3, 8}, {0, 3}, recurrent_shape, recurrent_cost, kSettings});
  table.add({kMicrosoft, "DynamicQuantizeLSTM", 1, 12, {0, 3}, recurrent_shape, recurrent_cost, kSettings});
}

}  // namespace onnxscope
