#include "onnxscope/analysis/demands.h"

#include <algorithm>
#include <unordered_map>

#include "onnxscope/base/limits.h"
#include "onnxscope/ops/contrib_attention.h"
#include "onnxscope/ops/recurrent.h"
#include "onnxscope/ops/reshape.h"
#include "onnxscope/ops/rotary.h"
#include "onnxscope/ops/rules.h"
#include "onnxscope/ops/slicing.h"

namespace onnxscope {
namespace {

// Takes down what a node asks of its inputs. A demand on an input that the node omits is dropped.
class Demands {
 public:
  Demands(const OpContext& op, const Fact& first_output) : context(op), output(first_output) {}

  // The size of an input's axis, which may count from the end.
  const Dim& extent(int input, int64_t axis) const {
    const Dims& shape = context.shape(input);
    return shape[normalize_axis(axis, std::ssize(shape))];
  }
  const Dim& extent_at(std::string_view attribute, int64_t fallback) const {
    return extent(0, context.attributes().integer(attribute, fallback));
  }
  bool is_open(int input) const { return context.has_input(input) && context.find_constant(input) == nullptr; }
  // Of a list of axes or sizes.
  int64_t count(int input) const { return std::min(fixed(context.elements(input), "a length"), limits::kRank); }

  void allow(int input, Ranges ranges) {
    if (is_open(input) && !ranges.empty()) allowed.push_back({input, std::move(ranges)});
  }

  // Of a size that the data decides, no more than 1 is certain.
  void allow_between(int input, int64_t least, const Dim& most) {
    allow(input, {{static_cast<double>(least), static_cast<double>(most.constant().value_or(least))}});
  }

  void allow_positive(int input) { allow(input, {{.least = 1}}); }

  void allow_only(int input, std::span<const Dim> values) {
    Ranges ranges;
    for (const Dim& value : values) {
      const auto number = static_cast<double>(value.constant().value_or(1));
      ranges.push_back({number, number});
    }
    allow(input, std::move(ranges));
  }

  // Each is different, as no axis may be given twice.
  void allow_axes(int input, int64_t rank) {
    if (!is_open(input)) return;
    Ranges ranges(count(input), {0, static_cast<double>(rank - 1)});
    for (size_t i = 0; ranges.size() > 1 && i < ranges.size(); ++i) ranges[i].natural = static_cast<double>(i);
    allow(input, std::move(ranges));
  }

  // With an extent for each part of an index tuple.
  void index(int input, std::span<const Dim> extents) {
    if (!context.has_input(input) || extents.empty()) return;
    Ranges ranges;
    for (const Dim& size : extents) ranges.push_back({0, static_cast<double>(size.constant().value_or(1) - 1)});
    allow(input, std::move(ranges));
    const Dims known = context.input(input).values().value_or(Dims{});
    for (size_t i = 0; i < known.size(); ++i) {
      const Dim& size = extents[i % extents.size()];
      met = met && !surely_at_least(known[i], size) && !surely_less(known[i], -size);
    }
    if (surely_at_least(context.elements(input), 1)) {
      for (const Dim& size : extents) at_least(size, 1);
    }
  }
  void index(int input, const Dim& size) { index(input, std::span(&size, 1)); }

  void at_least(const Dim& size, const Dim& needed) { met = met && !surely_less(size, needed); }

  const OpContext& context;
  const Fact& output;
  std::vector<InputRanges> allowed;
  bool met = true;
};

void index_along_axis(Demands& node) { node.index(1, node.extent_at("axis", 0)); }

void index_tuples(Demands& node) {
  const int64_t first = node.context.attributes().integer("batch_dims", 0);
  const int64_t parts = fixed(node.extent(1, -1), "the length of an index tuple");
  Dims extents;
  for (int64_t i = 0; i < std::min(parts, limits::kRank); ++i) extents.push_back(node.extent(0, first + i));
  node.index(1, extents);
}

void index_classes(Demands& node) { node.allow_between(1, 0, node.extent(0, 1) - 1); }

void index_images(Demands& node) { node.index(2, node.extent(0, 0)); }

void index_sequence(Demands& node) {
  if (const auto& sequence = node.context.input(0).container) node.allow_between(1, 0, sequence->length - 1);
}

void one_hot_demands(Demands& node) {
  node.allow_positive(1);
  node.allow_between(0, 0, node.context.scalar(1) - 1);
}

void embedding_demands(Demands& node) {
  node.index(0, node.extent(2, 0));
  if (node.context.has_input(4)) node.index(1, node.extent(4, 0));
  if (node.context.has_input(8) && is_integer(node.context.type(8))) return node.index(8, node.extent(3, 0));
  node.at_least(node.extent(3, 0), node.extent(0, 1));
}

void rotary_demands(Demands& node) {
  const RotaryAttributes rotary(node.context.attributes(), node.context.node());
  if (!node.context.has_input(rotary.positions_input)) return;
  const Dim& rows = node.extent(rotary.cos_input, 0);
  const Dim& tokens = node.extent(0, -2);
  const bool is_offset = node.context.elements(rotary.positions_input) == 1;
  node.at_least(rows, tokens);
  node.index(rotary.positions_input, is_offset ? rows - tokens + 1 : rows);
}

// Every sequence of the batch has the full length: the past and the new tokens, or as much of a buffer as has angles.
void group_query_demands(Demands& node) {
  using Inputs = GroupQueryInputs;
  const OpContext& context = node.context;
  const Dim& tokens = node.extent(0, 1);
  Dim capacity = tokens + (context.has_input(Inputs::kPastKey) ? node.extent(Inputs::kPastKey, 2) : 0);
  const Dim stated = context.scalar(Inputs::kTotalLength);
  node.at_least(stated, tokens);
  const bool keeps_all = context.has_input(Inputs::kPastKey) && !context.attributes().flag("sliding_window_cache");
  if (keeps_all) node.at_least(capacity, stated);
  if (context.has_input(Inputs::kCos)) {
    const Dim& rows = node.extent(Inputs::kCos, 0);
    node.at_least(rows, stated.is_unknown() ? tokens : stated);
    node.index(Inputs::kPositions, rows);
    capacity = min(capacity, rows);
  }
  const Dim total = stated.is_unknown() ? capacity : stated;
  node.allow_only(Inputs::kTotalLength, Dims{total});
  node.allow_only(Inputs::kLastPositions, Dims{total - 1});
}

void attention_demands(Demands& node) {
  const OpContext& context = node.context;
  if (context.node().domain.empty() && !context.attributes().has("num_heads")) {
    return node.allow_only(6, Dims{node.extent(1, -2)});
  }
  // A mask with one number for each sequence holds lengths.
  if (node.is_open(3) && context.shape(3) == Dims{node.extent(0, 0)}) node.allow_only(3, Dims{node.extent(0, 1)});
}

void recurrent_demands(Demands& node) {
  const int64_t time_axis = node.context.attributes().flag("layout") ? 1 : 0;
  node.allow_only(RecurrentAttributes::kLengths, Dims{node.extent(0, time_axis)});
}

void axes_in_second_input(Demands& node) { node.allow_axes(1, std::ssize(node.context.shape(0))); }

void squeeze_demands(Demands& node) {
  if (!node.is_open(1)) return;
  const Dims& shape = node.context.shape(0);
  Dims axes;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] == 1) axes.emplace_back(axis);
  }
  axes.resize(std::min<size_t>(axes.size(), node.count(1)));
  node.allow_only(1, axes);
}

void unsqueeze_demands(Demands& node) {
  if (node.is_open(1)) node.allow_axes(1, std::ssize(node.context.shape(0)) + node.count(1));
}

// Any bounds will do, but two that are both made up should not meet.
void slice_demands(Demands& node) {
  node.allow_positive(4);
  node.allow_axes(3, std::ssize(node.context.shape(0)));
  if (!node.is_open(1) || !node.is_open(2)) return;
  Ranges ends;
  for (const int64_t axis : node.context.integers("axes", 3).value_or(first_axes(node.count(2)))) {
    ends.push_back({.natural = static_cast<double>(node.extent(0, axis).constant().value_or(1))});
  }
  node.allow(1, {{.natural = 0}});
  node.allow(2, std::move(ends));
}

void pad_demands(Demands& node) {
  const OpContext& context = node.context;
  const int64_t rank = std::ssize(context.shape(0));
  node.allow_axes(3, rank);
  if (pad_mode(context.attributes()) != PadMode::kReflect) return;
  const Shape axes = context.has_input(3) ? context.integers(3) : first_axes(rank);
  const Dims pads = context.values(pads_attribute(context.attributes()), 1).value_or(Dims{});
  Ranges ranges;
  for (size_t i = 0; i < pads.size() && !axes.empty(); ++i) {
    const Dim room = max(node.extent(0, axes[i % axes.size()]) - 1, 0);
    node.at_least(room, pads[i]);
    ranges.push_back({0, static_cast<double>(room.constant().value_or(0))});
  }
  node.allow(1, std::move(ranges));
}

// A shape of which nothing is known stays as near to the input's as its length allows.
void reshape_demands(Demands& node) {
  if (!node.is_open(1)) return;
  if (node.context.input(1).symbolic || node.count(1) == 0) return node.allow_positive(1);
  Dims shape = node.context.shape(0);
  shape.resize(std::max<size_t>(shape.size(), node.count(1)), 1);
  shape[node.count(1) - 1] = product(std::span(shape).subspan(node.count(1) - 1));
  node.allow_only(1, std::span(shape).first(node.count(1)));
}

void expand_demands(Demands& node) {
  if (!node.is_open(1)) return;
  const Dims& shape = node.context.shape(0);
  Ranges ranges(node.count(1), {.least = 1});
  for (size_t back = 1; back <= std::min(shape.size(), ranges.size()); ++back) {
    const auto size = static_cast<double>(shape[shape.size() - back].constant().value_or(1));
    if (size != 1) ranges[ranges.size() - back] = {size, size};
  }
  node.allow(1, std::move(ranges));
}

void split_demands(Demands& node) {
  if (!node.is_open(1) || node.context.input(1).symbolic) return;
  const Dim& whole = node.extent_at("axis", 0);
  const int64_t parts = std::ssize(node.context.node().outputs);
  Dims sizes;
  for (int64_t i = 0; i < parts; ++i) sizes.push_back(floor_div(whole + i, parts));
  node.allow_only(1, sizes);
}

// Engines resize neither the batch nor the channels.
void resize_demands(Demands& node) {
  const OpContext& context = node.context;
  node.allow(context.input_count() == 2 ? 1 : 2, {{.natural = 1}});
  if (!node.is_open(3)) return;
  if (context.attributes().has("axes")) return node.allow_positive(3);
  Ranges ranges;
  for (const Dim& dim : context.shape(0)) {
    const auto size = static_cast<double>(dim.constant().value_or(1));
    ranges.push_back(ranges.size() < 2 && context.shape(0).size() > 2 ? Range{size, size} : Range{1, HUGE_VAL, size});
  }
  node.allow(3, std::move(ranges));
}

void window_demands(Demands& node) {
  for (size_t axis = 2; node.output.shape && axis < node.output.shape->size(); ++axis) {
    node.at_least((*node.output.shape)[axis], 1);
  }
}

void divisor_demands(Demands& node) {
  if (is_integer(node.context.type(1))) node.allow_positive(1);
}

using DemandRule = void (*)(Demands&);

// By the operator's name alone, as real files mix up the domains.
DemandRule demand_rule(const Node& node) {
  static const auto kRules = [] {
    std::unordered_map<std::string_view, DemandRule> rules;
    const auto add = [&](std::initializer_list<std::string_view> names, DemandRule rule) {
      for (const std::string_view name : names) rules[name] = rule;
    };
    add({"Gather", "GatherElements", "Scatter", "ScatterElements"}, index_along_axis);
    add({"GatherND", "ScatterND"}, index_tuples);
    add({"GatherBlockQuantized"}, [](Demands& d) { d.allow_between(1, 0, d.extent_at("gather_axis", 0) - 1); });
    add({"ArrayFeatureExtractor"}, [](Demands& d) { d.index(1, d.extent(0, -1)); });
    add({"MaxUnpool"}, [](Demands& d) { d.allow_between(1, 0, d.context.elements(0) - 1); });
    add({"TensorScatter"}, [](Demands& d) {
      d.allow_between(2, 0, d.extent_at("axis", -2) - d.extent(1, d.context.attributes().integer("axis", -2)));
    });
    add({"NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"}, index_classes);
    add({"RoiAlign", "CropAndResize"}, index_images);
    add({"SequenceAt", "SequenceErase"}, index_sequence);
    add({"OneHot"}, one_hot_demands);
    add({"EmbedLayerNormalization", "QEmbedLayerNormalization"}, embedding_demands);
    add({"RotaryEmbedding"}, rotary_demands);
    add({"GroupQueryAttention"}, group_query_demands);
    add({"Attention"}, attention_demands);
    add({"RNN", "GRU", "LSTM", "DynamicQuantizeLSTM"}, recurrent_demands);
    add({"ReverseSequence"}, [](Demands& d) { d.allow_only(1, Dims{d.extent_at("time_axis", 0)}); });
    add({"TopK"}, [](Demands& d) { d.allow_between(1, 1, d.extent_at("axis", -1)); });
    add({"CumSum", "CumProd", "ReduceL1", "ReduceL2", "ReduceLogSum", "ReduceLogSumExp", "ReduceMax", "ReduceMean",
         "ReduceMin", "ReduceProd", "ReduceSum", "ReduceSumSquare"},
        axes_in_second_input);
    add({"Squeeze"}, squeeze_demands);
    add({"Unsqueeze"}, unsqueeze_demands);
    add({"Slice"}, slice_demands);
    add({"Pad"}, pad_demands);
    add({"Reshape"}, reshape_demands);
    add({"Expand"}, expand_demands);
    add({"Split"}, split_demands);
    add({"Resize", "Upsample"}, resize_demands);
    add({"Tile", "CenterCropPad"}, [](Demands& d) { d.allow_positive(1); });
    add({"ConstantOfShape"}, [](Demands& d) { d.allow(0, {{.least = 0, .natural = 1}}); });
    add({"Range"}, [](Demands& d) { d.allow_positive(2); });
    add({"Div", "Mod"}, divisor_demands);
    add({"Conv", "ConvInteger", "QLinearConv", "FusedConv", "MaxPool", "AveragePool", "LpPool"}, window_demands);
    return rules;
  }();
  const auto found = kRules.find(node.op_type);
  return found != kRules.end() ? found->second : nullptr;
}

Demands demands_of(const OpContext& context, const Fact& first_output) {
  Demands demands(context, first_output);
  try {
    if (const DemandRule rule = demand_rule(context.node())) rule(demands);
  } catch (const Error&) {
    return demands;  // what was taken down before a shape proved unknown still holds
  }
  return demands;
}

}  // namespace

std::vector<InputRanges> allowed_ranges(const OpContext& context) { return demands_of(context, {}).allowed; }

bool meets_demands(const OpContext& context, const Fact& first_output) { return demands_of(context, first_output).met; }

std::optional<NodeId> first_unmet_demand(const Graph& graph, const Inference& inference) {
  std::vector<bool> runs(graph.scopes().size(), true);
  for (size_t id = 0; id < runs.size(); ++id) {
    const Scope& scope = graph.scopes()[id];
    if (scope.owner != kAbsent)
      runs[id] = runs[graph.node(scope.owner).scope] && surely_at_least(inference.executions[id], 1);
    if (!runs[id]) continue;
    for (const NodeId node_id : scope.nodes) {
      const Node& node = graph.node(node_id);
      if (inference.rows[node_id] == nullptr || demand_rule(node) == nullptr || !node.has_output(0)) continue;
      const std::vector<const Fact*> inputs = input_facts(node, inference);
      if (!meets_demands(OpContext(node, inputs, {}), inference.facts[node.outputs[0]])) return node_id;
    }
  }
  return std::nullopt;
}

std::vector<const Fact*> input_facts(const Node& node, const Inference& inference) {
  std::vector<const Fact*> inputs;
  inputs.reserve(node.inputs.size());
  for (const ValueId id : node.inputs) inputs.push_back(id == kAbsent ? nullptr : &inference.facts[id]);
  return inputs;
}

}  // namespace onnxscope
