#include "onnxscope/engines/onnxruntime/matching/expansions.h"

#include <algorithm>
#include <array>
#include <deque>
#include <map>
#include <string_view>
#include <tuple>
#include <unordered_set>

#include "onnxscope/engines/onnxruntime/matching/fusions.h"
#include "onnxscope/engines/onnxruntime/matching/order_match.h"

namespace onnxscope {
namespace {

constexpr size_t kLongestBody = 128;

// Operators, as they are left once constants are folded. Those of kShapeArithmetic may stand anywhere but last.
struct FunctionBody {
  std::string_view op_type;
  std::string_view first, others, last;
  std::string_view sign;  // one that is always among them
};

constexpr std::string_view kShapeArithmetic = "Shape Size Cast Identity Reshape Flatten Concat Unsqueeze Squeeze Range";

constexpr std::array kFunctionBodies{
    FunctionBody{"GroupNormalization", "", "ReduceMean Mul Sub Add Sqrt Div", "Reshape", "ReduceMean"},
    FunctionBody{"LayerNormalization", "", "Slice Neg ConstantOfShape ReduceMean Mul Sub Add Sqrt Div", "Reshape",
                 "ReduceMean"},
    FunctionBody{"RMSNormalization", "Mul", "ReduceMean Add Sqrt Div", "Mul", "ReduceMean"},
    FunctionBody{"MeanVarianceNormalization", "ReduceMean", "Pow Sub Sqrt Add", "Div Cast", "ReduceMean"},
    FunctionBody{"Gelu", "Div Pow", "Erf Tanh", "Mul", "Sum"},
    FunctionBody{"RotaryEmbedding", "Transpose", "Split Gather Div Slice Mul Sub Add", "Transpose Reshape", "Sub"},
    FunctionBody{
        "Attention", "Transpose Mul",
        "Sqrt Div Gather Add Sub Less Where Equal Not Mod And Expand Pad ConstantOfShape Tanh Softmax ReduceMax",
        "MatMul Identity Reshape", "Softmax"},
    FunctionBody{"CenterCropPad", "", "Gather Max Sub Div Add Pad", "Slice", "Pad"},
    FunctionBody{"NegativeLogLikelihoodLoss", "", "Sub Equal Where GatherElements Neg Slice Gather",
                 "Squeeze Mul ReduceSum ReduceMean Div", "GatherElements"},
};

// "_inlfunc_GroupNormalization_token_0_Mean". Local functions are inlined under such names too, and are no operators.
void mark_by_tensor_names(const Graph& graph, const Anchors& anchors, std::vector<BodyPart>& parts) {
  constexpr std::string_view kPrefix = "_inlfunc_";
  std::unordered_set<std::string_view> operators;
  for (const Node& node : graph.nodes()) {
    if (!is_among(node.op_type, kActivationsInParts)) operators.insert(node.op_type);
  }
  const auto is_inner = [&](const Anchors::Output& output) {
    const size_t prefix = output.name.find(kPrefix);
    if (prefix == std::string_view::npos) return false;
    const std::string_view rest = output.name.substr(prefix + kPrefix.size());
    return operators.contains(rest.substr(0, rest.find('_')));
  };
  for (Timeline::Id id = 0; id < std::ssize(parts); ++id) {
    const std::vector<Anchors::Output> outputs = anchors.outputs(id);
    if (!outputs.empty() && std::ranges::all_of(outputs, is_inner)) parts[id].place = BodyPart::Place::kInner;
  }
}

class BodyCutter {
 public:
  BodyCutter(const Timeline& timeline, const Analysis& analysis, std::span<const Seed> seeds)
      : timeline_(timeline), analysis_(analysis), seeds_(seeds) {
    const Graph& graph = *analysis.graph;
    std::vector<bool> has_kernel(graph.nodes().size());
    for (Timeline::Id id = 0; id < std::ssize(seeds); ++id) {
      const Timeline::Id holder = timeline.kernels[id].owner;
      if (seeds[id].node != kAbsent) has_kernel[seeds[id].node] = true;
      if (!is_anonymous(id) || (holder != Timeline::kNone && seeds[holder].node == kAbsent)) continue;
      anonymous_[holder == Timeline::kNone ? kAbsent : seeds[holder].node].push_back(id);
    }
    for (const Node& node : graph.nodes()) {
      const auto* body = std::ranges::find(kFunctionBodies, node.op_type, &FunctionBody::op_type);
      if (body != kFunctionBodies.end() && !has_kernel[node.id])
        waiting_[graph.scope(node.scope).owner][body].push_back(node.id);
    }
  }

  void cut(std::vector<BodyPart>& parts) {
    for (auto& [owner, kernels] : anonymous_) {
      std::ranges::sort(kernels, {}, [&](Timeline::Id id) { return timeline_.kernels[id].index; });
      for (std::span<const Timeline::Id> rest = kernels; !rest.empty();)
        rest = rest.subspan(std::max<size_t>(cut_one(rest, waiting_[owner], parts), 1));
    }
  }

 private:
  using Waiting = std::map<const FunctionBody*, std::deque<NodeId>>;

  bool is_anonymous(Timeline::Id id) const { return seeds_[id].node == kAbsent && is_unnamed(timeline_.kernels[id]); }

  // Gives the first kernels to the earliest node whose body they make. Returns their number.
  size_t cut_one(std::span<const Timeline::Id> kernels, Waiting& waiting, std::vector<BodyPart>& parts) const {
    std::deque<NodeId>* chosen = nullptr;
    size_t length = 0;
    for (auto& [body, nodes] : waiting) {
      if (nodes.empty() || (chosen != nullptr && chosen->front() < nodes.front())) continue;
      if (const size_t found = length_of(*body, nodes.front(), kernels))
        std::tie(chosen, length) = std::pair(&nodes, found);
    }
    if (chosen == nullptr) return 0;
    for (size_t i = 0; i < length; ++i)
      parts[kernels[i]] = {i + 1 < length ? BodyPart::Place::kInner : BodyPart::Place::kLast, chosen->front()};
    chosen->pop_front();
    return length;
  }

  // The most kernels that may be its body, unless it surely ends sooner; 0 where these are no such body.
  size_t length_of(const FunctionBody& body, NodeId node, std::span<const Timeline::Id> kernels) const {
    size_t length = 0;
    bool has_sign = false;
    for (size_t i = 0; i < std::min(kernels.size(), kLongestBody); ++i) {
      const Timeline::Kernel& kernel = timeline_.kernels[kernels[i]];
      const auto is = [&](std::string_view op_types) { return is_among(kernel.op_type, op_types); };
      if (!is(kShapeArithmetic) && !is(body.first) && (i == 0 || !(is(body.others) || is(body.last) || is(body.sign))))
        break;
      has_sign |= is(body.sign);
      if (!has_sign || !is(body.last) ||
          output_fit(signature_of(timeline_, kernel), analysis_, node) == OperandFit::kDiffers)
        continue;
      length = i + 1;
      if (hands_over(kernels[i])) break;
    }
    return length;
  }

  // Whether the next kernel to run is one of the model's own nodes.
  bool hands_over(Timeline::Id id) const {
    return id + 1 < std::ssize(seeds_) && !is_anonymous(id + 1) && !is_conversion(timeline_.kernels[id + 1]);
  }

  const Timeline& timeline_;
  const Analysis& analysis_;
  std::span<const Seed> seeds_;
  std::map<NodeId, std::vector<Timeline::Id>> anonymous_;  // by the node whose subgraph holds them
  std::map<NodeId, Waiting> waiting_;                      // likewise
};

}  // namespace

std::vector<BodyPart> find_expansions(const Timeline& timeline, const Analysis& analysis, const Anchors& anchors,
                                      std::span<const Seed> seeds) {
  std::vector<BodyPart> parts(timeline.kernels.size());
  if (anchors.has_graph()) {
    mark_by_tensor_names(*analysis.graph, anchors, parts);
  } else {
    BodyCutter(timeline, analysis, seeds).cut(parts);
  }
  return parts;
}

}  // namespace onnxscope
