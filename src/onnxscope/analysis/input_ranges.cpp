#include "onnxscope/analysis/input_ranges.h"

#include <algorithm>
#include <numeric>

#include "onnxscope/kernels/kernel.h"

namespace onnxscope {
namespace {

// The elements of a larger tensor share one range.
constexpr int64_t kSeparateRanges = 4096;

bool is_any_of(const Node& node, std::initializer_list<std::string_view> op_types) {
  return std::ranges::any_of(op_types, [&](std::string_view op_type) { return node.is(op_type); });
}

Range common_range(const Range& a, const Range& b) {
  return {std::max(a.least, b.least), std::min(a.most, b.most), a.natural ? a.natural : b.natural};
}

Range common_range(const Ranges& ranges) {
  return std::accumulate(ranges.begin(), ranges.end(), Range{},
                         [](const Range& a, const Range& b) { return common_range(a, b); });
}

// The x for which `factor * x + offset` lies in the range.
Range before_scaling(const Range& range, double factor, double offset) {
  if (factor == 0 || !std::isfinite(factor) || !std::isfinite(offset)) return {};
  const auto undo = [&](double y) { return (y - offset) / factor; };
  return {undo(factor > 0 ? range.least : range.most), undo(factor > 0 ? range.most : range.least),
          range.natural ? std::optional(undo(*range.natural)) : std::nullopt};
}

// Of the operand at `side`, where the other is the number `other`.
Range before_arithmetic(const Node& node, int side, const Range& result, double other) {
  if (node.is("Add")) return before_scaling(result, 1, other);
  if (node.is("Mul")) return before_scaling(result, other, 0);
  if (node.is("Sub")) return side == 0 ? before_scaling(result, 1, -other) : before_scaling(result, -1, other);
  return side == 0 && other > 0 ? Range{result.least * other, result.most * other} : Range{};
}

// Where both operands are open, they share the room.
Range share_of(const Node& node, int side, const Range& result) {
  const double most = std::max(result.most, 0.0);
  if (node.is("Add")) return {std::floor(result.least / 2), most / 2};
  if (node.is("Mul")) return {result.least > 0 ? 1 : -HUGE_VAL, std::sqrt(most)};
  if (side == 0) return {result.least, result.most};
  return node.is("Sub") ? Range{.most = most} : Range{};
}

class RangeTracer {
 public:
  RangeTracer(const Graph& graph, const Inference& inference) : graph_(graph), inference_(inference) {}

  std::unordered_map<ValueId, Ranges> trace() && {
    trace_scope(graph_.main());
    return std::move(ranges_);
  }

 private:
  const Fact& fact(ValueId id) const { return inference_.facts[id]; }
  int64_t elements(ValueId id) const { return fact(id).elements().constant().value_or(-1); }

  void narrow(ValueId id, Ranges ranges) {
    if (id == kAbsent || ranges.empty() || fact(id).constant) return;
    Ranges& known = ranges_[id];
    if (known.size() < ranges.size()) std::swap(known, ranges);
    if (ranges.empty()) return;
    if (known.size() % ranges.size() != 0) ranges = {common_range(ranges)};
    for (size_t i = 0; i < known.size(); ++i) known[i] = common_range(known[i], ranges[i % ranges.size()]);
  }

  // For an operand that may have been broadcast.
  void narrow_operand(const Node& node, int input, const Ranges& ranges) {
    if (!node.has_input(input)) return;
    const bool in_step = elements(node.inputs[input]) == elements(node.outputs[0]);
    narrow(node.inputs[input], in_step ? ranges : Ranges{common_range(ranges)});
  }

  Ranges take(ValueId id) {
    auto taken = ranges_.extract(id);
    return taken ? std::move(taken.mapped()) : Ranges{};
  }

  void trace_scope(const Scope& scope) {
    for (auto id = scope.nodes.rbegin(); id != scope.nodes.rend(); ++id) {
      const Node& node = graph_.node(*id);
      std::vector<Ranges> results;
      results.reserve(node.outputs.size());
      for (const ValueId output : node.outputs) results.push_back(take(output));
      for (const Attribute& attribute : node.attributes) {
        if (attribute.subgraph != kAbsent) trace_subgraph(node, graph_.scope(attribute.subgraph), results);
      }
      if (inference_.rows[node.id] == nullptr) continue;
      const std::vector<const Fact*> inputs = input_facts(node, inference_);
      for (auto& [input, ranges] : allowed_ranges(OpContext(node, inputs, {}))) {
        narrow(node.inputs[input], std::move(ranges));
      }
      if (node.has_input(0) && !std::ranges::all_of(results, &Ranges::empty)) trace_node(node, results);
    }
  }

  void trace_subgraph(const Node& node, const Scope& body, const std::vector<Ranges>& results) {
    for (size_t i = 0; node.is("If") && i < std::min(results.size(), body.outputs.size()); ++i) {
      narrow(body.outputs[i], results[i]);
    }
    trace_scope(body);
    if (body.inputs.size() != node.inputs.size()) return;
    for (size_t i = 0; i < body.inputs.size(); ++i) {
      Ranges ranges = take(body.inputs[i]);
      if (ranges.empty()) continue;
      const Range all = common_range(ranges);
      const bool counts_trips = node.is("Loop") && i == 0;
      narrow(node.inputs[i], {counts_trips ? Range{.most = all.most + 1} : all});
    }
  }

  void trace_node(const Node& node, const std::vector<Ranges>& results) {
    if (is_any_of(node, {"Slice", "Gather", "GatherElements", "GatherND", "Transpose", "Expand", "Tile", "Split",
                         "Concat", "Compress", "Pad"})) {
      return trace_movement(node, results);
    }
    const Ranges& result = results.front();
    if (result.empty()) return;
    if (is_any_of(node, {"Identity", "Cast", "CastLike", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Abs", "Relu",
                         "Floor", "Ceil", "Round"})) {
      if (fact(node.outputs[0]).type != DataType::kBool) narrow(node.inputs[0], result);
    } else if (is_any_of(node, {"ReduceMax", "ReduceMin", "Unique", "TopK"})) {
      narrow(node.inputs[0], {common_range(result)});
    } else if (is_any_of(node, {"Max", "Where"})) {
      for (int i = node.is("Where") ? 1 : 0; i < std::ssize(node.inputs); ++i) narrow_operand(node, i, result);
    } else if (node.is("Neg")) {
      narrow_each(node, 0, result, [](const Range& range) { return before_scaling(range, -1, 0); });
    } else if (node.is("ReduceSum") && elements(node.outputs[0]) > 0 && elements(node.inputs[0]) > 0) {
      const int64_t terms = elements(node.inputs[0]) / elements(node.outputs[0]);
      narrow(node.inputs[0], {before_scaling(common_range(result), static_cast<double>(terms), 0)});
    } else if (node.is("Range") && node.has_input(1)) {
      const Range all = common_range(result);
      narrow(node.inputs[0], {{all.least, all.most}});
      narrow(node.inputs[1], {{.most = all.most + 1}});
    } else if (is_any_of(node, {"Add", "Sub", "Mul", "Div"}) && node.has_input(1)) {
      for (const int side : {0, 1}) trace_arithmetic(node, side, result);
    }
  }

  void narrow_each(const Node& node, int input, Ranges ranges, FunctionRef<Range(const Range&)> before) {
    for (Range& range : ranges) range = before(range);
    narrow_operand(node, input, ranges);
  }

  void trace_arithmetic(const Node& node, int side, const Ranges& result) {
    const Fact& other = fact(node.inputs[1 - side]);
    if (other.constant && other.constant->size() > 0 && (is_integer(other.type) || is_floating(other.type))) {
      const auto extremes = std::ranges::minmax(other.constant->to_doubles());
      narrow_each(node, side, result, [&](const Range& range) {
        return common_range(before_arithmetic(node, side, range, extremes.min),
                            before_arithmetic(node, side, range, extremes.max));
      });
    } else if (is_integer(other.type)) {
      narrow_each(node, side, result, [&](const Range& range) { return share_of(node, side, range); });
    }
  }

  void trace_movement(const Node& node, const std::vector<Ranges>& results) {
    const std::span sources = std::span(node.inputs).first(node.is("Concat") ? node.inputs.size() : 1);
    const std::vector<Datum> origins = moved_labels(node, sources);
    if (origins.empty()) {
      Range all;
      for (const Ranges& result : results) all = common_range(all, common_range(result));
      for (const ValueId source : sources) narrow(source, {all});
      return;
    }
    int64_t labels = 0;
    for (const ValueId source : sources) labels += elements(source);
    Ranges ranges(labels);
    for (size_t output = 0; output < results.size(); ++output) {
      const Ranges& result = results[output];
      for (int64_t i = 0; !result.empty() && i < origins[output].tensor.size(); ++i) {
        Range& range = ranges.at(origins[output].tensor.int_at(i));
        range = common_range(range, result[i % result.size()]);
      }
    }
    auto first = ranges.begin();
    for (const ValueId source : sources) {
      narrow(source, {first, first + elements(source)});
      first += elements(source);
    }
  }

  // Runs the node on the numbers 0, 1, 2, ... in place of its sources' elements, to see where each one goes. Nothing
  // where the tensors are large, or the data decides that.
  std::vector<Datum> moved_labels(const Node& node, std::span<const ValueId> sources) const {
    const KernelRow* kernel = KernelTable::standard().find(*inference_.rows[node.id]);
    if (kernel == nullptr || node.is("Pad")) return {};
    std::vector<const Fact*> inputs = input_facts(node, inference_);
    std::vector<Fact> labelled(sources.size());
    int64_t next = 0;
    for (size_t i = 0; i < sources.size(); ++i) {
      if (sources[i] == kAbsent || !is_small_tensor(fact(sources[i]), kSeparateRanges - next)) return {};
      std::vector<int64_t> labels(elements(sources[i]));
      std::iota(labels.begin(), labels.end(), std::exchange(next, next + std::ssize(labels)));
      labelled[i] = Fact::of(Tensor::from_ints(labels, *to_constants(*fact(sources[i]).shape)));
      inputs[i] = &labelled[i];
    }
    if (!std::ranges::all_of(inputs, [](const Fact* input) { return input == nullptr || input->constant; })) return {};
    try {
      std::vector<Fact> outputs(node.outputs.size());
      OpContext context(node, inputs, outputs);
      infer_outputs(*inference_.rows[node.id], context);
      if (!std::ranges::all_of(outputs, [](const Fact& output) { return is_small_tensor(output, kSeparateRanges); }))
        return {};
      return evaluate(*kernel, node, inputs, outputs);
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::kInterrupted) throw;
      return {};
    }
  }

  static bool is_small_tensor(const Fact& tensor, int64_t most) {
    return !tensor.container && tensor.shape && to_constants(*tensor.shape) && surely_at_least(most, tensor.elements());
  }

  const Graph& graph_;
  const Inference& inference_;
  std::unordered_map<ValueId, Ranges> ranges_;
};

}  // namespace

std::unordered_map<ValueId, Ranges> input_ranges(const Graph& graph, const Inference& inference) {
  return RangeTracer(graph, inference).trace();
}

}  // namespace onnxscope
