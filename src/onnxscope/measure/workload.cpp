#include "onnxscope/measure/workload.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <random>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "onnxscope/base/error.h"
#include "onnxscope/base/os/input_file.h"
#include "onnxscope/base/text.h"
#include "onnxscope/format/load.h"
#include "onnxscope/format/stored_tensors.h"
#include "onnxscope/format/tensor_data.h"
#include "onnxscope/kernels/convert.h"

namespace onnxscope {
namespace {

// An integer input of at most this many elements is a setting, which may decide shapes and branches.
constexpr int64_t kSettingElements = 8;

class InputGenerator {
 public:
  explicit InputGenerator(const Analysis& analysis) : analysis_(analysis), graph_(*analysis.graph) {}

  Datum generate(ValueId id) {
    const Fact& fact = analysis_.inputs.concrete.at(id);
    if (fact.constant) return fact.constant->aligned();
    if (fact.kind == Fact::Kind::kTensor) return tensor_for(id, fact);
    const Fact& element = fact.container->element;
    if (fact.kind == Fact::Kind::kOptional && (element.container || !element.shape)) return {};
    if (fact.kind == Fact::Kind::kOptional) return tensor_for(id, element);
    if (fact.kind == Fact::Kind::kSequence && !element.container) return std::vector{tensor_for(id, element)};
    unsupported("the input '{}' is a {}, and no values can be made up for that", graph_.value(id).name,
                type_text(fact));
  }

 private:
  Tensor tensor_for(ValueId id, const Fact& fact) {
    const std::string_view name = graph_.value(id).name;
    const std::optional<Shape> shape = fact.shape ? to_constants(*fact.shape) : std::nullopt;
    require(shape.has_value(), "the shape of the input '{0}' is unknown: give it with --shape {0}=...", name);
    require(fact.type != DataType::kUndefined, "the model does not say what type its input '{}' has", name);
    if (fact.type == DataType::kString) return sentences(*shape);
    Tensor values(DataType::kFloat32, *shape);
    const std::span elements(values.mutable_data<float>(), values.size());
    if (const std::optional<float> usual = usual_value(lowercase(name), fact.type, *shape)) {
      std::ranges::fill(elements, *usual);
    } else if (is_floating(fact.type)) {
      std::ranges::generate(elements, [&] { return static_cast<float>(random_() % 4096 + 1) / 4096; });
    } else if (contains_any(lowercase(name), {"position"})) {
      const int64_t bound = table_rows(id).value_or(INT64_MAX);
      for (int64_t i = 0; i < values.size(); ++i) elements[i] = static_cast<float>(i % shape->back() % bound);
    } else {
      const int64_t bound = id_bound(id, fact.type);
      std::ranges::generate(elements, [&] { return static_cast<float>(random_() % bound); });
    }
    return convert(values, fact.type);
  }

  // For an input whose elements should all be the same.
  std::optional<float> usual_value(const std::string& name, DataType type, const Shape& shape) const {
    if (type == DataType::kBool) return contains_any(name, {"use_cache", "padding"}) ? 0 : 1;
    if (contains_any(name, {"mask"})) return 1;
    if (is_floating(type))
      return shape.empty() || contains_any(name, {"scale", "speed"}) ? std::optional(1.0F) : std::nullopt;
    if (name == "sr" || contains_any(name, {"sample_rate", "sampling_rate"})) return 16000;
    if (contains_any(name, {"token_type", "segment", "past", "indices", "index", "offset", "sid", "speaker"})) return 0;
    if (shape.size() <= 1 && contains_any(name, {"len"})) return sequence_length();
    if (contains_any(name, {"size", "shape"})) return 224;
    const bool single = std::ranges::all_of(shape, [](int64_t size) { return size == 1; });
    return single ? std::optional(1.0F) : std::nullopt;
  }

  // That of the first input with a batch and a sequence.
  float sequence_length() const {
    for (const auto& [id, fact] : analysis_.inputs.concrete) {
      if (fact.shape && fact.shape->size() >= 2) return static_cast<float>((*fact.shape)[1].constant().value_or(1));
    }
    return 1;
  }

  // Of the smallest table that the input indexes.
  std::optional<int64_t> table_rows(ValueId id) const {
    std::optional<int64_t> rows;
    for (const NodeId consumer : graph_.consumers(id)) {
      const Node& node = graph_.node(consumer);
      if (!node.is("Gather") || !node.has_input(0) || !node.has_input(1) || node.inputs[1] != id) continue;
      const std::optional<Dims>& table = analysis_.fact(node.inputs[0]).shape;
      if (table && table->size() == 2) rows = std::min(rows.value_or(INT64_MAX), (*table)[0].constant().value_or(1));
    }
    return rows > 0 ? rows : std::nullopt;
  }

  // Where no table is in sight, ids are very small, and bytes are probably pixels.
  int64_t id_bound(ValueId id, DataType type) const {
    const int64_t most = bit_width(type) < 8 ? 2 : bit_width(type) == 8 ? 128 : 30'000;
    return std::min(table_rows(id).value_or(bit_width(type) == 8 ? most : 2), most);
  }

  static Tensor sentences(const Shape& shape) {
    constexpr std::array kSentences{"the first sentence", "another one follows it", "and this is the last"};
    Tensor text(DataType::kString, shape);
    for (int64_t i = 0; i < text.size(); ++i) text.mutable_data<std::string>()[i] = kSentences[i % kSentences.size()];
    return text;
  }

  const Analysis& analysis_;
  const Graph& graph_;
  std::minstd_rand random_;
};

bool is_setting(const Fact& declared) {
  if (declared.constant || declared.container || !declared.shape || declared.shape->size() > 1) return false;
  const std::optional<int64_t> elements = declared.elements().constant();
  return elements && *elements <= kSettingElements && (is_integer(declared.type) || declared.type == DataType::kBool);
}

// Analyses again, with the settings that the run will have.
void assume_settings(Analysis& analysis, InputOptions options, const OperatorTable& operators) {
  InputGenerator generator(analysis);
  std::vector<std::string> assumed;
  for (const auto& [id, declared] : analysis.inputs.symbolic) {
    if (!is_setting(declared)) continue;
    const std::string name(analysis.graph->value(id).name);
    const Tensor& value = options.values[name] = generator.generate(id).tensor;
    assumed.push_back(fmt::format("{}={}", name, fmt::join(value.to_ints(), ",")));
  }
  if (assumed.empty()) return;
  const std::string advice = fmt::format("assumed {}. Give others with --value INPUT=VALUE", list_of(assumed));
  try {
    analysis = analyze(analysis.graph, options, operators);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kBadInput) throw;
    fail("{}. This {}", error.what(), advice);
  }
  analysis.warnings.push_back({"assumed-value", advice});
}

}  // namespace

void require_weights(const ModelProto& model, const Path& path) {
  for (const TensorProto* tensor : stored_tensors(model)) {
    if (is_loaded(*tensor)) continue;
    if (stamp_of(file_behind(path)))
      load_model(path, {.no_copy = true});  // which throws, naming the file that is missing
    check_payload_size(*tensor);
  }
}

Workload prepare_workload(const std::shared_ptr<const Graph>& graph, const InputOptions& options,
                          const OperatorTable& operators) {
  Workload workload{analyze(graph, options, operators)};
  assume_settings(workload.analysis, options, operators);
  InputGenerator generator(workload.analysis);
  for (const auto& [id, fact] : workload.analysis.inputs.concrete) {
    workload.inputs.emplace(graph->value(id).name, generator.generate(id));
  }
  return workload;
}

}  // namespace onnxscope
