#include <algorithm>
#include <cmath>
#include <utility>

#include "onnxscope/base/os/input_file.h"
#include "onnxscope/kernels/convert.h"
#include "onnxscope/ops/normalization.h"
#include "onnxscope/rewrite/passes/passes.h"
#include "onnxscope/rewrite/passes/rounding.h"
#include "onnxscope/rewrite/patterns/patterns.h"

// A layer is a convolution, a product or a BatchNormalization: each channel of its output is linear in that channel's
// weights, plus a bias. What multiplies its input by a number, or scales and shifts the channels of its output, is
// gathered first, so that the weights are rewritten once.
namespace onnxscope {
namespace {

// Adding a large number rounds low bits away, and some models do it for just that: (x + 12582912) - 12582912 is
// round(x). Folding regroups the sums, so it takes only addends that are too small to serve for this.
constexpr double kLargestAddend = 4096;
constexpr double kLargestHalfFactor = 64;  // of float16 weights, whose range is soon left at either end
constexpr int64_t kLargestCopiedWeight = 1024;
constexpr int64_t kMostChannels = 1 << 22;

// The weights are the second input, and the bias is the third.
struct Layer {
  int64_t weight_axis;  // along which the channels of one group lie
  int64_t groups = 1;
  int64_t trailing_axes = 0;  // of the output, after its channels
  int64_t output_rank;        // at least
  int64_t channels = 0;
};

std::optional<Layer> layer_of(const Editor& editor, const Node& node) {
  const bool is_product = node.is("Gemm") || node.is("MatMul"), is_normalization = node.is("BatchNormalization");
  if (!is_product && !is_normalization && !node.is("Conv") && !node.is("ConvTranspose")) return std::nullopt;
  const std::optional<Dims>& weights = editor.fact(node.inputs[1]).shape;
  if (!weights || node.outputs.size() != 1 || editor.takes_dequantized(node)) return std::nullopt;
  const Attributes attributes(node);
  const int64_t rank = std::ssize(*weights), output_rank = editor.rank(node.outputs[0]).value_or(1);
  Layer layer{.weight_axis = 0, .trailing_axes = rank - 2, .output_rank = rank};
  if (is_normalization) {
    const BatchNormAttributes settings(attributes, node);
    if (settings.training || !settings.spatial || rank != 1 || output_rank < 2) return std::nullopt;
    layer = {.weight_axis = 0, .trailing_axes = output_rank - 2, .output_rank = output_rank};
  } else if (rank < (is_product ? 2 : 3)) {
    return std::nullopt;
  } else if (is_product) {
    layer = {.weight_axis = node.is("Gemm") && attributes.flag("transB") ? 0 : rank - 1, .output_rank = output_rank};
  } else if (node.is("ConvTranspose")) {
    layer.weight_axis = 1;
    layer.groups = attributes.integer("group", 1);
    const int64_t depth = weights->front().constant().value_or(0);
    if (layer.groups < 1 || depth < 1 || depth % layer.groups != 0) return std::nullopt;
  }
  layer.channels = ((*weights)[layer.weight_axis] * layer.groups).constant().value_or(0);
  return layer.channels > 0 && layer.channels <= kMostChannels ? std::optional(layer) : std::nullopt;
}

double largest_of(DataType type) { return type == DataType::kFloat16 ? 65504 : 0x1p127; }
// The dead channels of trained networks do underflow in the wider types, but harmlessly.
double smallest_of(DataType type) { return type == DataType::kFloat16 ? 0x1p-14 : 0; }

// Says whether they stay in the range of `type`. Most channels have a few tiny weights, whose lost digits drown in the
// rounding of the others, so it is a channel's mean size that must not underflow.
template <class Real>
bool scale_blocks(Tensor& weights, const Layer& layer, std::span<const double> scale, DataType type) {
  const int64_t width = weights.dim(layer.weight_axis);
  int64_t block = 1;
  for (int64_t axis = layer.weight_axis + 1; axis < weights.rank(); ++axis) block *= weights.dim(axis);
  const int64_t rows = weights.size() / std::max<int64_t>(width * block, 1);
  const double largest = largest_of(type), smallest = smallest_of(type);
  Real* next = weights.mutable_data<Real>();
  std::vector<double> headroom(scale.size());  // of each channel: the sum of what its weights exceed the smallest by
  bool fits = true;
  for (int64_t row = 0; row < rows; ++row) {
    const int64_t first = row / (rows / layer.groups) * width;
    for (int64_t channel = first; channel < first + width; ++channel) {
      const double factor = scale[channel];
      double excess = 0;
      for (const Real* end = next + block; next != end; ++next) {
        const double scaled = *next * factor;
        fits &= std::abs(scaled) <= largest;
        excess += scaled != 0 ? std::abs(scaled) - smallest : 0;
        *next = static_cast<Real>(scaled);
      }
      headroom[channel] += factor != 1 ? excess : 0;
    }
  }
  return fits && std::ranges::all_of(headroom, [](double excess) { return excess >= 0; });
}

// Nothing where they would overflow or underflow.
std::optional<Tensor> scaled_weights(const Tensor& weights, const Layer& layer, std::span<const double> scale) {
  const bool is_double = weights.type() == DataType::kFloat64;
  Tensor wide(is_double ? DataType::kFloat64 : DataType::kFloat32, weights.shape());
  convert(weights, wide);
  release_mapped_pages(weights.bytes());
  const bool fits = (is_double ? scale_blocks<double> : scale_blocks<float>)(wide, layer, scale, weights.type());
  return fits ? std::optional(convert(wide, weights.type())) : std::nullopt;
}

class LayerFolder {
 public:
  LayerFolder(Editor& editor, const Node& node, const Layer& layer)
      : editor_(editor),
        node_(node),
        layer_(layer),
        type_(editor.fact(node.inputs[1]).type),
        last_(&node),
        input_(node.inputs[0]) {}

  bool fold() {
    if (!is_supported_type() || (!input_factor() && editor_.sole_reader(node_.outputs[0]) == nullptr) || !read_bias())
      return false;
    scale_.assign(layer_.channels, 1);
    if (const std::optional<double> factor = input_factor()) {
      std::ranges::fill(scale_, *factor);
      const Node& scaling = *editor_.producer(input_);
      input_ = scaling.inputs[editor_.factor(scaling, 1) ? 0 : 1];
    }
    while (const Node* next = editor_.sole_reader(last_->outputs[0])) {
      if (!take(*next)) break;
      last_ = next;
    }
    return (last_ != &node_ || input_ != node_.inputs[0]) && rewrite();
  }

 private:
  using Channels = std::vector<double>;

  bool is_supported_type() const {
    return (type_ == DataType::kFloat32 || type_ == DataType::kFloat64 || type_ == DataType::kFloat16) &&
           editor_.fact(node_.outputs[0]).type == type_;
  }

  // Weights that other nodes read too would have to be stored twice.
  bool may_scale() const {
    const ValueId weights = node_.inputs[1];
    const Fact& fact = editor_.fact(weights);
    if (fact.constant && fact.constant->size() <= kLargestCopiedWeight) return true;
    const NodeId source = editor_.value(weights).producer;
    return editor_.reads(weights) == 1 &&
           (editor_.is_stored(weights) || (fact.constant && source != kAbsent && editor_.node(source).is("Constant")));
  }

  bool is_moderate(double factor) const {
    const double size = std::abs(factor);
    if (type_ != DataType::kFloat16) return size <= kLargestFusedFactor;
    return size <= kLargestHalfFactor && (size == 0 || size >= 1 / kLargestHalfFactor);
  }

  // The last step of a GELU stays with it, so that engines still know the pattern.
  std::optional<double> input_factor() const {
    const Node* scaling = node_.is("BatchNormalization") ? nullptr : editor_.private_producer(node_.inputs[0]);
    if (scaling == nullptr || !(scaling->is("Mul") || scaling->is("Div"))) return std::nullopt;
    std::optional<double> factor = editor_.factor(*scaling, 1);
    if (factor && scaling->is("Div")) factor = 1 / *factor;
    if (!factor && scaling->is("Mul")) factor = editor_.factor(*scaling, 0);
    const bool folds = factor && is_moderate(*factor) && may_scale() && !editor_.takes_dequantized(*scaling) &&
                       !find_gated_activation(editor_, *scaling);
    return folds ? factor : std::nullopt;
  }

  // A constant that has one number for each channel, or one for all.
  std::optional<Channels> per_channel(ValueId value, int64_t trailing_axes, int64_t most_rank) const {
    const std::optional<Dims>& shape = editor_.fact(value).shape;
    if (!shape || std::ssize(*shape) > most_rank || !is_floating(editor_.fact(value).type)) return std::nullopt;
    const Dim size = editor_.fact(value).elements();
    const bool fits =
        size == layer_.channels && std::ssize(*shape) > trailing_axes && shape->end()[-1 - trailing_axes] == size;
    const Tensor* tensor = fits || size == 1 ? editor_.constant(value) : nullptr;
    if (tensor == nullptr) return std::nullopt;
    return fits ? tensor->to_doubles() : Channels(layer_.channels, tensor->double_at(0));
  }

  bool read_bias() {
    std::optional<Channels> bias = node_.has_input(2) ? per_channel(node_.inputs[2], 0, 2) : Channels(layer_.channels);
    if (!bias || (node_.has_input(2) && editor_.fact(node_.inputs[2]).type != type_)) return false;
    const double beta = node_.is("Gemm") ? Attributes(node_).real("beta", 1) : 1;
    for (double& addend : *bias) addend *= beta;
    bias_ = std::move(*bias);
    return true;
  }

  bool take(const Node& next) {
    Channels factors(layer_.channels, 1), addends(layer_.channels, 0);
    const bool normalizes = next.is("BatchNormalization");
    if (!(normalizes ? read_normalization(next, factors, addends) : read_arithmetic(next, factors, addends)))
      return false;
    Channels scale = scale_, bias = bias_;
    for (size_t c = 0; c < scale.size(); ++c) {
      scale[c] *= factors[c];
      bias[c] = bias[c] * factors[c] + addends[c];
      if (!is_moderate(scale[c]) || !(std::abs(bias[c]) <= largest_of(type_))) return false;
    }
    if (scale != scale_ && !may_scale()) return false;
    scale_ = std::move(scale);
    bias_ = std::move(bias);
    is_normalized_ = is_normalized_ || normalizes;
    return true;
  }

  bool read_normalization(const Node& next, Channels& factors, Channels& addends) const {
    const BatchNormAttributes settings(Attributes(next), next);
    const int64_t rank = editor_.rank(last_->outputs[0]).value_or(node_.is("MatMul") ? 0 : layer_.output_rank);
    const bool becomes_gemm = editor_.rank(node_.inputs[0]) == 2 && editor_.rank(node_.inputs[1]) == 2;
    if (settings.training || !settings.spatial || next.outputs.size() != 1 || next.inputs[0] != last_->outputs[0] ||
        rank != layer_.trailing_axes + 2 || (node_.is("MatMul") && !becomes_gemm))
      return false;
    std::vector<Channels> given;  // gain, bias, mean and variance
    for (size_t i = 1; i <= 4; ++i) {
      std::optional<Channels> numbers = next.has_input(i) ? per_channel(next.inputs[i], 0, 1) : std::nullopt;
      if (!numbers) return false;
      given.push_back(std::move(*numbers));
    }
    for (size_t c = 0; c < factors.size(); ++c) {
      factors[c] = given[0][c] / std::sqrt(given[3][c] + settings.epsilon);
      addends[c] = given[1][c] - given[2][c] * factors[c];
    }
    return true;
  }

  bool read_arithmetic(const Node& next, Channels& factors, Channels& addends) const {
    const bool inverts = (next.is("Sub") || next.is("Div")) && next.inputs[0] == last_->outputs[0];
    const bool adds = next.is("Add") || next.is("Sub");
    if ((!inverts && !next.is("Add") && !next.is("Mul")) || (adds && node_.is("MatMul") && !is_normalized_))
      return false;
    const std::optional<Channels> operand =
        per_channel(other_input(next, last_->outputs[0]), layer_.trailing_axes, layer_.output_rank);
    if (!operand) return false;
    for (size_t c = 0; c < factors.size(); ++c) {
      const double number = (*operand)[c];
      (adds ? addends : factors)[c] = !inverts ? number : adds ? -number : 1 / number;
      const bool undoes_the_bias = addends[c] != 0 && addends[c] == -bias_[c];
      if (adds && (undoes_the_bias || !(std::max(std::abs(number), std::abs(bias_[c])) <= kLargestAddend)))
        return false;
    }
    return true;
  }

  bool rewrite() {
    const bool is_gemm = node_.is("Gemm") || (node_.is("MatMul") && is_normalized_);
    Node folded = Editor::node_like(node_, is_gemm ? "Gemm" : node_.op_type, node_.inputs);
    folded.inputs[0] = input_;
    if (std::ranges::count(scale_, 1) != layer_.channels) {
      const Tensor* weights = editor_.constant(node_.inputs[1]);
      const std::optional<Tensor> scaled = weights != nullptr ? scaled_weights(*weights, layer_, scale_) : std::nullopt;
      if (!scaled) return false;
      folded.inputs[1] = editor_.add_constant(node_.scope, *scaled, node_.inputs[1], "scaled");
    }
    if (is_gemm || node_.has_input(2) || std::ranges::count(bias_, 0) != layer_.channels) {
      folded.inputs.resize(std::max<size_t>(folded.inputs.size(), 3));
      const Tensor bias = Tensor::from_doubles(bias_, {layer_.channels}, type_);
      folded.inputs[2] = editor_.add_constant(node_.scope, bias, last_->outputs[0], "bias");
      std::erase_if(folded.attributes, [](const Attribute& attribute) { return attribute.name == "beta"; });
    }
    editor_.replace(*last_, std::move(folded));
    return true;
  }

  Editor& editor_;
  const Node& node_;
  Layer layer_;
  DataType type_;
  const Node* last_;
  ValueId input_;
  Channels scale_, bias_;
  bool is_normalized_ = false;
};

}  // namespace

int64_t fold_scales(Editor& editor) {
  return edit_where_rounding_is_harmless(editor, [&](const Node& node) {
    const std::optional<Layer> layer = layer_of(editor, node);
    return layer && LayerFolder(editor, node, *layer).fold();
  });
}

}  // namespace onnxscope
