#include "onnxscope/analysis/decoder/pairing.h"

#include <algorithm>
#include <cctype>
#include <set>
#include <string>

#include "onnxscope/analysis/decoder/signature.h"
#include "onnxscope/base/text.h"

namespace onnxscope {
namespace {

bool is_among(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::count(words, word) > 0;
}

// "past_key_values.3.key" and "present.3.key" both give "3", "key".
std::vector<std::string> telling_words(std::string_view name) {
  std::string text = lowercase(name) + '.';
  constexpr std::string_view kBoth = "key_values";
  if (const size_t at = text.find(kBoth); at != std::string::npos) text.erase(at, kBoth.size());
  std::vector<std::string> words;
  std::string word;
  for (const char letter : text) {
    if (std::isalnum(static_cast<unsigned char>(letter)) != 0) {
      word += letter;
      continue;
    }
    if (!is_among(word, {"", "past", "present", "updated", "new", "next", "in", "input", "out", "output"}))
      words.push_back(word);
    word.clear();
  }
  return words;
}

class CachePairer {
 public:
  CachePairer(const Graph& graph, const Inputs& declared, std::span<const ValueId> candidates)
      : graph_(graph), declared_(declared), unpaired_(candidates.begin(), candidates.end()) {}

  std::vector<CachePair> pair() && {
    std::vector<ValueId> outputs = graph_.main().outputs;
    std::erase_if(outputs, [&](ValueId output) { return pair_by_graph(output, Way::kCopies); });
    std::erase_if(outputs, [&](ValueId output) { return pair_by_name(output); });
    for (const ValueId output : outputs) pair_by_graph(output, Way::kArithmetic);
    std::ranges::sort(pairs_, {}, &CachePair::past);
    return std::move(pairs_);
  }

 private:
  enum class Way { kCopies, kArithmetic };

  bool could_be_past_of(ValueId input, const std::optional<Dims>& present, Way way) const {
    const Dims& past = *declared_.symbolic.at(input).shape;
    if (way == Way::kCopies) return !present || present->size() == past.size();
    const auto is_open = [](const Dim& size) { return !size.is_constant(); };
    const auto agree = [](const Dim& a, const Dim& b) { return a.constant() == b.constant(); };
    return present && std::ranges::count_if(past, is_open) <= 1 && std::ranges::equal(past, *present, agree);
  }

  // What a value is made of, one node further back.
  std::vector<CachePair> sources_of(const CachePair& trail, Way way) const {
    const Node& node = graph_.node(graph_.value(trail.past).producer);
    const auto place = std::ranges::find(node.outputs, trail.past) - node.outputs.begin();
    std::vector<CachePair> sources;
    const auto add = [&](ValueId source, NodeId update) {
      if (source != kAbsent) sources.push_back({source, trail.present, update});
    };
    if (node.is("If")) {
      for (const Attribute& branch : node.attributes) {
        if (branch.subgraph != kAbsent && place < std::ssize(graph_.scope(branch.subgraph).outputs))
          add(graph_.scope(branch.subgraph).outputs[place], trail.update);
      }
    } else if (way == Way::kArithmetic || node.is("Concat")) {
      for (const ValueId input : node.inputs) add(input, way == Way::kCopies ? node.id : kAbsent);
    } else if (const std::optional<int> past = first_past_input(node)) {
      if (place > 0 && node.has_input(*past + place - 1)) add(node.inputs[*past + place - 1], node.id);
    } else if (node.has_input(0) && contains_any(node.op_type, {"Scatter"})) {
      add(node.inputs[0], node.id);
    } else if (node.has_input(0) &&
               is_among(node.op_type, {"Identity", "Cast", "Reshape", "Transpose", "Squeeze", "Unsqueeze", "Gather",
                                       "Slice", "Split", "Pad", "QuantizeLinear", "DequantizeLinear"})) {
      add(node.inputs[0], trail.update);
    }
    return sources;
  }

  bool pair_by_graph(ValueId output, Way way) {
    constexpr size_t kMostVisits = 256;
    const std::optional<Dims> shape = declared_shape(graph_, output);
    std::vector<CachePair> trails{{output, output}};
    std::set<ValueId> seen{output};
    for (size_t next = 0; next < std::min(trails.size(), kMostVisits); ++next) {
      CachePair trail = trails[next];
      if (unpaired_.contains(trail.past) && could_be_past_of(trail.past, shape, way)) {
        trail.is_unchanged = way == Way::kCopies && trail.update == kAbsent;
        return take(trail);
      }
      if (graph_.value(trail.past).producer == kAbsent) continue;
      for (const CachePair& source : sources_of(trail, way)) {
        if (seen.insert(source.past).second) trails.push_back(source);
      }
    }
    return false;
  }

  bool pair_by_name(ValueId output) {
    const std::vector<std::string> words = telling_words(graph_.value(output).name);
    const std::optional<Dims> shape = declared_shape(graph_, output);
    const auto found = std::ranges::find_if(unpaired_, [&](ValueId input) {
      const std::string_view name = graph_.value(input).name;
      return telling_words(name) == words && could_be_past_of(input, shape, Way::kCopies) &&
             contains_any(lowercase(name), {"past", "cache", "state"});
    });
    return found != unpaired_.end() && take({*found, output});
  }

  bool take(const CachePair& pair) {
    unpaired_.erase(pair.past);
    pairs_.push_back(pair);
    return true;
  }

  const Graph& graph_;
  const Inputs& declared_;
  std::set<ValueId> unpaired_;
  std::vector<CachePair> pairs_;
};

}  // namespace

std::vector<CachePair> pair_caches(const Graph& graph, const Inputs& declared, std::span<const ValueId> candidates) {
  return CachePairer(graph, declared, candidates).pair();
}

std::optional<Dims> declared_shape(const Graph& graph, ValueId value) {
  const TypeProto* type = graph.value(value).declared;
  return type != nullptr ? Fact::declared(*type, [](std::string_view) { return Dim::unknown(); }).shape : std::nullopt;
}

std::optional<int> first_past_input(const Node& node) {
  const std::string_view type = node.op_type;
  if (is_among(type, {"GroupQueryAttention", "SparseAttention", "LinearAttention", "CausalConvWithState"})) return 3;
  if (is_among(type, {"Attention", "DecoderMaskedSelfAttention"})) return 4;
  if (type == "DecoderMaskedMultiHeadAttention") return 5;
  if (type == "MultiHeadAttention") return 6;
  return type == "QAttention" ? std::optional(8) : std::nullopt;
}

}  // namespace onnxscope
