#include "onnxscope/machine/least_work.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "onnxscope/base/error.h"
#include "onnxscope/base/text.h"
#include "onnxscope/format/messages.h"
#include "onnxscope/graph/attributes.h"
#include "onnxscope/ops/window.h"

namespace onnxscope {
namespace {

const Fact* input_fact(const Analysis& analysis, const Node& node, size_t index) {
  return node.has_input(index) && analysis.fact(node.inputs[index]).shape ? &analysis.fact(node.inputs[index])
                                                                          : nullptr;
}

double output_elements(const Analysis& analysis, const Node& node) {
  double elements = 0;
  for (const ValueId output : node.outputs)
    elements += output == kAbsent ? 0 : known_amount(analysis.fact(output).elements());
  return elements;
}

bool is_transposed_convolution(const Node& node) { return node.op_type.starts_with("ConvTranspose"); }

// Engines merge a Pad into the convolution that follows it.
void count_pad_as_padding(const Analysis& analysis, const Node& node, bool channels_last, WindowAxes& axes) {
  const NodeId producer = analysis.graph->value(node.inputs[0]).producer;
  if (producer == kAbsent || !analysis.graph->node(producer).is("Pad")) return;
  const Fact* unpadded = input_fact(analysis, analysis.graph->node(producer), 0);
  if (unpadded == nullptr) return;
  const Dims sizes = Images(*unpadded->shape, channels_last).spatial;
  for (size_t i = 0; i < std::min(axes.size(), sizes.size()); ++i) {
    const std::optional<int64_t> added = (axes[i].input - sizes[i]).constant();
    if (added <= 0) continue;
    axes[i].input = sizes[i];
    axes[i].pad_begin += *added / 2;
  }
}

// Empty for a node that is no convolution, or whose sizes are not all numbers.
WindowAxes convolution_axes(const Analysis& analysis, const Node& node) {
  if (!contains_any(node.op_type, {"Conv"}) || contains_any(node.op_type, {"Causal", "Deform"})) return {};
  const Fact* input = input_fact(analysis, node, 0);
  const Fact* weights = input_fact(analysis, node, node.op_type == "QLinearConv" ? 3 : 1);
  if (input == nullptr || weights == nullptr) return {};
  try {
    const Attributes attributes(node);
    const bool channels_last = node.op_type.starts_with("Nhwc") || attributes.flag("channels_last");
    const Images x(*input->shape, channels_last), filters(*weights->shape, node.op_type == "NhwcConv");
    const WindowAttributes window(attributes);
    WindowAxes axes = is_transposed_convolution(node) ? window.slide_transposed(x.spatial, filters.spatial)
                                                      : window.slide(x.spatial, filters.spatial);
    if (!is_transposed_convolution(node)) count_pad_as_padding(analysis, node, channels_last, axes);
    const auto is_known = [](const WindowAxis& axis) {
      return axis.input.constant() > 0 && axis.output.constant() > 0 && axis.taps.constant() > 0 &&
             axis.pad_begin.is_constant();
    };
    return std::ranges::all_of(axes, is_known) ? axes : WindowAxes();
  } catch (const Error&) {
    return {};  // a custom operator with such a name
  }
}

// Of the pairs of an output and a tap, those that fall on the input. A very long window is sampled.
double share_inside_input(const WindowAxis& axis) {
  const double taps = known_amount(axis.taps), outputs = known_amount(axis.output);
  const auto stride = static_cast<double>(axis.stride);
  const int samples = static_cast<int>(std::min(taps, 4096.0));
  double inside = 0;
  for (int sample = 0; sample < samples; ++sample) {
    const double tap = std::floor(sample * taps / samples);
    const double offset = tap * static_cast<double>(axis.dilation) - known_amount(axis.pad_begin);
    const double first = std::max(std::ceil(-offset / stride), 0.0);
    const double end = std::min(std::ceil((known_amount(axis.input) - offset) / stride), outputs);
    inside += std::max(end - first, 0.0);
  }
  return inside / (samples * outputs);
}

int64_t integer_attribute(const Node& node, std::string_view name, int64_t fallback) {
  const AttributeProto* attribute = Attributes(node).find(name);
  return attribute == nullptr ? fallback : attribute->i;
}

// A causal mask hides up to half of the scores. The projection that some forms include stays whole.
double share_of_visible_scores(const Analysis& analysis, const Node& node) {
  const bool is_causal = contains_any(node.op_type, {"GroupQuery", "Paged", "Sparse"}) ||
                         integer_attribute(node, "is_causal", 0) != 0 ||
                         integer_attribute(node, "unidirectional", 0) != 0;
  const Fact* queries = input_fact(analysis, node, 0);
  if (!is_causal || queries == nullptr || queries->shape->size() < 2) return 1;
  const double tokens = std::max(known_amount(queries->shape->end()[-2]), 1.0);
  const double causal_share = (tokens + 1) / (2 * tokens);
  const auto window = static_cast<double>(integer_attribute(node, "local_window_size", -1));
  const bool has_keys = node.has_output(1) && analysis.fact(node.outputs[1]).shape.value_or(Dims()).size() == 4;
  const double keys = has_keys ? known_amount((*analysis.fact(node.outputs[1]).shape)[2]) : tokens;
  return window > 0 && window < keys ? causal_share * window / keys : causal_share;
}

bool has_same_size(const Analysis& analysis, ValueId a, ValueId b) {
  return a != kAbsent && b != kAbsent && analysis.fact(a).bytes() == analysis.fact(b).bytes();
}

// An input of which an output is a copy with a few changes: a scatter's data, or a cache with room to spare.
bool is_updated_in_place(const Analysis& analysis, const Node& node, size_t input) {
  if (contains_any(node.op_type, {"Scatter"})) return input == 0;
  const auto is_its_update = [&](ValueId output) { return has_same_size(analysis, node.inputs[input], output); };
  return contains_any(node.op_type, {"Attention"}) && input >= 3 && !node.outputs.empty() &&
         std::any_of(node.outputs.begin() + 1, node.outputs.end(), is_its_update);
}

}  // namespace

bool branches_on_data(const Analysis& analysis, const Node& node) {
  return node.is("If") && !(node.has_input(0) && analysis.fact(node.inputs[0]).values());
}

double share_of_needed_macs(const Analysis& analysis, const Node& node) {
  if (contains_any(node.op_type, {"Attention"})) return share_of_visible_scores(analysis, node);
  double share = 1;
  for (const WindowAxis& axis : convolution_axes(analysis, node)) share *= share_inside_input(axis);
  return share;
}

double share_after_winograd(const Analysis& analysis, const Node& node) {
  constexpr double kTile = 8;
  double share = 1;
  for (const WindowAxis& axis : convolution_axes(analysis, node)) {
    const double taps = known_amount(axis.taps);
    if (axis.stride == 1 && taps < kTile) share *= kTile / ((kTile + 1 - taps) * taps);
  }
  return share;
}

double needed_other_flops(const Analysis& analysis, const Node& node) {
  const double flops = known_amount(analysis.concrete.inference.costs[node.id].flops);
  // These have shortcuts: one axis after the other, running sums, tables, constants that are combined beforehand.
  const bool has_shortcut = contains_any(
      node.op_type, {"Pool", "Resize", "Upsample", "LRN", "BatchNormalization", "QLinear", "uantizeLinear", "Tree"});
  if (has_shortcut) return std::min(flops, 2 * output_elements(analysis, node));
  return contains_any(node.op_type, {"DFT", "STFT"}) ? flops / 4 : flops;  // real inputs, and a higher radix
}

double needed_input_bytes(const Analysis& analysis, const Node& node, size_t index) {
  if (!node.has_input(index) || is_updated_in_place(analysis, node, index)) return 0;
  const NodeCost& cost = analysis.concrete.inference.costs[node.id];
  const Fact& input = analysis.fact(node.inputs[index]);
  double bytes = known_amount(input.bytes());
  // What only moves or samples reads no more elements than it writes.
  if (cost.flops == 0 || contains_any(node.op_type, {"Resize", "Upsample", "GridSample", "Roi"}))
    bytes *= std::min(output_elements(analysis, node) / std::max(known_amount(input.elements()), 1.0), 1.0);
  // The data decides how much of these is read.
  if ((node.is("Where") && index > 0) || (node.is("NonMaxSuppression") && index == 0)) return 0;
  if (index == 0 && !is_transposed_convolution(node)) {
    for (const WindowAxis& axis : convolution_axes(analysis, node))
      bytes *= std::min(known_amount(axis.taps) / static_cast<double>(axis.stride), 1.0);
  }
  // All tokens may be routed to the same experts.
  if (node.op_type.ends_with("MoE") && index > 1 && input.shape && input.shape->size() > 1)
    bytes *= std::min(
        static_cast<double>(integer_attribute(node, "k", 1)) / std::max(known_amount(input.shape->front()), 1.0), 1.0);
  // The cost rule knows of other tables that are read in part.
  const bool is_product = contains_any(node.op_type, {"MatMul", "Gemm", "MoE"});  // whatever its input's size
  return cost.why_unknown && is_product ? bytes : std::min(bytes, known_amount(cost.bytes));
}

bool may_be_overwritten(const Analysis& analysis, const Node& node, size_t index) {
  const NodeCost& cost = analysis.concrete.inference.costs[node.id];
  const bool maps_elements = cost.macs == 0 && (cost.flops != 0 || node.is("Cast"));
  return maps_elements || is_updated_in_place(analysis, node, index);
}

std::vector<ValueId> forms_of_constant(const Analysis& analysis, ValueId constant) {
  constexpr size_t kMostForms = 16;
  std::vector<ValueId> forms{constant};
  while (forms.size() < kMostForms && analysis.origins[forms.back()] == Origin::kConstant) {
    const NodeId producer = analysis.graph->value(forms.back()).producer;
    if (producer == kAbsent) break;
    const Node& node = analysis.graph->node(producer);
    if (!node.has_input(0) || node.is("ConstantOfShape")) break;
    forms.push_back(node.inputs[0]);
  }
  return forms;
}

double share_of_smallest_form(const Analysis& analysis, ValueId constant) {
  const double whole = std::max(known_amount(analysis.fact(constant).bytes()), 1.0);
  double share = 1;
  for (const ValueId form : forms_of_constant(analysis, constant))
    share = std::min(share, known_amount(analysis.fact(form).bytes()) / whole);
  return share;
}

}  // namespace onnxscope
