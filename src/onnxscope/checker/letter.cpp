#include "onnxscope/checker/letter.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <unordered_map>
#include <vector>

#include "onnxscope/format/messages.h"
#include "onnxscope/ops/context.h"
#include "onnxscope/ops/input_checks.h"
#include "onnxscope/ops/rules.h"

namespace onnxscope {
namespace {

// Like a shape rule, it throws, and may ask for what is unknown: that only ends this rule.
using LetterRule = std::function<void(const OpContext&)>;

LetterRule one_word_of(std::string_view attribute, const std::vector<std::string_view>& words) {
  return [=](const OpContext& context) {
    const std::string_view word = context.attributes().text(attribute, "");
    if (word.empty() || std::ranges::count(words, word) > 0) return;
    fail("{} must be one of {}, not '{}'", attribute, fmt::to_string(fmt::join(words, ", ")), word);
  };
}

LetterRule of_rank(int64_t rank, const std::vector<int>& inputs) {
  return [=](const OpContext& context) {
    for (const int input : inputs) {
      if (context.has_input(input) && context.has_shape(input)) context.shape(input, rank);
    }
  };
}

LetterRule since_opset(int first, const LetterRule& rule) {
  return [=](const OpContext& context) {
    if (context.opset() >= first) rule(context);
  };
}

const Tensor* known_contents(const OpContext& context, int input) {
  return context.has_input(input) ? context.find_constant(input) : nullptr;
}

// Of a list, or of a tensor, which must then be one too.
int64_t length_of_attribute(const OpContext& context, std::string_view name) {
  const AttributeProto* attribute = context.attributes().find(name);
  if (attribute == nullptr) return 0;
  require(!attribute->t || attribute->t->dims.size() == 1, "{} must have one dimension", name);
  return attribute->t ? attribute->t->dims[0]
                      : std::ssize(attribute->ints) + std::ssize(attribute->floats) + std::ssize(attribute->strings);
}

LetterRule of_one_length(const std::vector<std::string_view>& attributes) {
  return [=](const OpContext& context) {
    for (const std::string_view name : attributes) {
      require(context.attributes().has(name), "it lacks the attribute '{}'", name);
      agree(length_of_attribute(context, attributes[0]), length_of_attribute(context, name),
            fmt::format("the lengths of {} and {}", attributes[0], name));
    }
  };
}

void pads_or_auto_pad(const OpContext& context) {
  require(!context.attributes().has("pads") || context.attributes().text("auto_pad", "NOTSET") == "NOTSET",
          "pads cannot be given beside auto_pad");
}

void mean_of_numbers(const OpContext& context) {
  const DataType type = context.type(0);
  require(context.attributes().text("reduction", "") != "mean" || type == DataType::kUndefined || is_integer(type) ||
              is_floating(type),
          "a mean requires an integer or floating-point type, not {}", name_of(type));
}

void positive_k(const OpContext& context) {
  const Tensor* k = known_contents(context, 1);
  require(k == nullptr || k->size() != 1 || k->to_ints()[0] > 0, "k must be positive");
}

void indices_name_an_axis(const OpContext& context) {
  require(context.shape_of_rank_at_least(1, 1).back() != 0, "the last size of its indices must be greater than 0");
}

void no_negative_indices_at_first(const OpContext& context) {
  constexpr int kFirstOpsetWithThem = 11;
  const Tensor* indices = known_contents(context, 0);
  if (indices == nullptr || context.opset() >= kFirstOpsetWithThem) return;
  require(std::ranges::none_of(indices->to_doubles(), [](double index) { return index < 0; }),
          "indices may be negative only from opset {}", kFirstOpsetWithThem);
}

void zero_point_of_output_type(const OpContext& context) {
  const DataType stated = context.attributes().type("output_dtype", DataType::kUndefined);
  if (stated == DataType::kUndefined || !context.has_input(2) || context.type(2) == DataType::kUndefined) return;
  require(stated == context.type(2), "output_dtype is {}, but the zero point is {}", name_of(stated),
          name_of(context.type(2)));
}

// NumPy lines ellipses up from the right, and ONNX does not.
void ellipses_of_one_rank(const OpContext& context) {
  std::string_view terms = context.attributes().text("equation");
  terms = terms.substr(0, terms.find("->"));
  std::optional<int64_t> common;
  for (int input = 0; input < context.input_count(); ++input) {
    const std::string_view term = terms.substr(0, terms.find(','));
    terms.remove_prefix(std::min(term.size() + 1, terms.size()));
    if (term.find("...") == std::string_view::npos) continue;
    const auto letters = std::ranges::count_if(term, [](char c) { return c != '.' && c != ' '; });
    const int64_t rank = std::ssize(context.shape(input)) - letters;
    require(common.value_or(rank) == rank, "the ellipsis stands for {} dimensions in input {}, but for {} before", rank,
            input, common.value_or(0));
    common = rank;
  }
}

// The last axis has 1 for real numbers and 2 for complex ones. Only a real signal's spectrum has a side to spare.
// PyTorch exports a real signal without that axis, and engines take it.
LetterRule one_sided_only_if_real(bool by_default) {
  return [=](const OpContext& context) {
    if (!context.attributes().flag("onesided", by_default) || context.shape(0).size() < 3) return;
    const bool inverse = context.attributes().flag("inverse");
    require(!surely_differ(context.shape(0).back(), inverse ? 2 : 1), "a one-sided {}transform takes {} numbers",
            inverse ? "inverse " : "", inverse ? "complex" : "real");
  };
}

void attention_options_agree(const OpContext& context) {
  for (const std::string_view side : {"left_window_size", "right_window_size"})
    require(context.attributes().integer(side, -1) >= -1, "{} must be -1 or more", side);
  require_together(context, 4, 5);
  require(context.has_output(1) == context.has_output(2), "present_key and present_value come together");
  require(!context.has_input(4) || !context.has_input(6), "past_key and nonpad_kv_seqlen exclude each other");
  require(context.shape(0).size() != 4 ||
              !(context.attributes().has("q_num_heads") || context.attributes().has("kv_num_heads")),
          "inputs of rank 4 have their heads in their shapes, and not in attributes");
}

void inputs_of_the_update_rule(const OpContext& context) {
  const std::string_view rule = context.attributes().text("update_rule", "gated_delta");
  require(!context.has_input(4) || rule.starts_with("gated"), "the update rule '{}' takes no decay", rule);
  require(!context.has_input(5) || rule.ends_with("delta"), "the update rule '{}' takes no beta", rule);
}

void heads_have_a_width(const OpContext& context) {
  for (int input = 0; input < 3; ++input)
    require(context.shape_of_rank_at_least(input, 1).back() != 0, "the width of input {} must be positive", input);
}

void one_list_of_categories(const OpContext& context) {
  require(context.attributes().has("cats_int64s") != context.attributes().has("cats_strings"),
          "it takes either cats_int64s or cats_strings");
}

void one_default_of_the_values_type(const OpContext& context) {
  const AttributeProto* fallback = context.attributes().find("default_tensor");
  if (fallback == nullptr) return;
  require(length_of_attribute(context, "default_tensor") == 1, "default_tensor must hold one element");
  const AttributeProto* values = context.attributes().find("values_tensor");
  require(values == nullptr || values->t->data_type == fallback->t->data_type,
          "default_tensor and values_tensor differ in their types");
}

void trees_of_the_inputs_type(const OpContext& context) {
  for (const std::string_view name : {"nodes_splits", "leaf_weights", "membership_values"}) {
    const AttributeProto* numbers = context.attributes().find(name);
    require(numbers == nullptr || context.type(0) == DataType::kUndefined ||
                data_type_from(numbers->t->data_type) == context.type(0),
            "{} must be {}, as its input is", name, name_of(context.type(0)));
  }
}

// By operator. No two of the standard's domains have one name.
const std::unordered_map<std::string_view, std::vector<LetterRule>>& letter_rules() {
  static const auto rules = [] {
    std::unordered_map<std::string_view, std::vector<LetterRule>> table;
    const auto add = [&](std::initializer_list<std::string_view> operators, const LetterRule& rule) {
      for (const std::string_view name : operators) table[name].push_back(rule);
    };
    add({"AveragePool", "Conv", "ConvInteger", "ConvTranspose", "LpPool", "MaxPool", "QLinearConv"},
        one_word_of("auto_pad", {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"}));
    add({"BitShift"}, one_word_of("direction", {"LEFT", "RIGHT"}));
    add({"CausalConvWithState"}, one_word_of("activation", {"none", "silu", "swish"}));
    add({"DepthToSpace", "SpaceToDepth"}, one_word_of("mode", {"DCR", "CRD"}));
    add({"GeGLU", "Gelu"}, one_word_of("approximate", {"none", "tanh"}));
    add({"GRU", "LSTM", "RNN"}, one_word_of("direction", {"forward", "reverse", "bidirectional"}));
    add({"LinearAttention"}, one_word_of("update_rule", {"linear", "gated", "delta", "gated_delta"}));
    add({"NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"}, one_word_of("reduction", {"none", "sum", "mean"}));
    add({"Pad"}, one_word_of("mode", {"constant", "reflect", "edge", "wrap"}));
    add({"Resize"}, one_word_of("mode", {"nearest", "linear", "cubic"}));
    add({"ScatterElements", "ScatterND"}, one_word_of("reduction", {"none", "add", "mul", "max", "min", "mean"}));

    add({"GroupNormalization"}, of_rank(1, {1, 2}));
    add({"Unpack"}, of_rank(0, {1}));

    add({"Attention"}, since_opset(25, attention_options_agree));
    add({"ConvTranspose"}, pads_or_auto_pad);
    add({"DFT"}, one_sided_only_if_real(false));
    add({"Einsum"}, ellipses_of_one_rank);
    add({"GatherND"}, indices_name_an_axis);
    add({"LinearAttention"}, inputs_of_the_update_rule);
    add({"LinearAttention"}, since_opset(29, heads_have_a_width));
    add({"OneHot"}, no_negative_indices_at_first);
    add({"QuantizeLinear"}, zero_point_of_output_type);
    add({"STFT"}, one_sided_only_if_real(true));
    add({"ScatterElements", "ScatterND"}, mean_of_numbers);
    add({"TopK"}, positive_k);

    add({"CategoryMapper"}, of_one_length({"cats_int64s", "cats_strings"}));
    add({"LabelEncoder"}, one_default_of_the_values_type);
    add({"OneHotEncoder"}, one_list_of_categories);
    add({"TreeEnsemble"}, of_one_length({"leaf_targetids", "leaf_weights"}));
    add({"TreeEnsemble"}, of_one_length({"nodes_featureids", "nodes_splits", "nodes_modes", "nodes_truenodeids",
                                         "nodes_falsenodeids", "nodes_trueleafs", "nodes_falseleafs"}));
    add({"TreeEnsemble"}, trees_of_the_inputs_type);
    return table;
  }();
  return rules;
}

}  // namespace

void check_letter(const Node& node, std::span<const Fact> facts, Problems& problems) {
  const auto rules = letter_rules().find(node.op_type);
  if (rules == letter_rules().end()) return;
  std::vector<const Fact*> inputs;
  inputs.reserve(node.inputs.size());
  for (const ValueId input : node.inputs) inputs.push_back(input == kAbsent ? nullptr : &facts[input]);
  const OpContext context(node, inputs, {});
  for (const LetterRule& rule : rules->second) {
    try {
      rule(context);
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::kBadInput) problems.add(problem::kOperatorRule, "{}", error.cause());
    }
  }
}

}  // namespace onnxscope
