#include "onnxscope/engines/openvino/compiled_model.h"

#include <algorithm>
#include <charconv>
#include <deque>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "onnxscope/engines/driver/values.h"
#include "onnxscope/engines/openvino/running_means.h"

namespace onnxscope {
namespace {

using Json = simdjson::dom::element;
using JsonList = simdjson::dom::array;

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

DataType type_spelled(std::string_view name) {
  using enum DataType;
  static const std::unordered_map<std::string_view, DataType> kTypes{{"f64", kFloat64},
                                                                     {"f32", kFloat32},
                                                                     {"f16", kFloat16},
                                                                     {"bf16", kBfloat16},
                                                                     {"i64", kInt64},
                                                                     {"i32", kInt32},
                                                                     {"i16", kInt16},
                                                                     {"i8", kInt8},
                                                                     {"u64", kUint64},
                                                                     {"u32", kUint32},
                                                                     {"u16", kUint16},
                                                                     {"u8", kUint8},
                                                                     {"i4", kInt4},
                                                                     {"u4", kUint4},
                                                                     {"u2", kUint2},
                                                                     {"f4e2m1", kFloat4E2M1},
                                                                     {"boolean", kBool},
                                                                     {"string", kString},
                                                                     {"f8e4m3", kFloat8E4M3FN},
                                                                     {"f8e5m2", kFloat8E5M2}};
  const auto found = kTypes.find(name);
  return found == kTypes.end() ? kUndefined : found->second;
}

std::string_view fact_of(Json step, std::string_view key) {
  std::string_view text;
  return step["facts"][key].get(text) == simdjson::SUCCESS ? text : "";
}

template <class T, class List>
std::vector<T> items_of(const List& list) {
  std::vector<T> items;
  for (const Json item : answer_as<JsonList>(list)) {
    items.emplace_back(answer_as<std::conditional_t<std::is_integral_v<T>, T, std::string_view>>(item));
  }
  return items;
}

std::vector<CompiledModel::Port> inputs_of(Json described) {
  std::vector<CompiledModel::Port> ports;
  for (const Json port : answer_as<JsonList>(described["inputs"])) {
    ports.push_back(
        {static_cast<int>(answer_as<int64_t>(port.at(0))), static_cast<int>(answer_as<int64_t>(port.at(1)))});
  }
  return ports;
}

class StepReader {
 public:
  StepReader(Json answer, int64_t runs) : answer_(answer), runs_(runs) {}

  CompiledModel read() && {
    for (const Json operation : answer_as<JsonList>(answer_["imported"])) add_operation(operation);
    for (const Json row : answer_as<JsonList>(answer_["rows"])) {
      if (!answer_as<bool>(row["is_fused"])) rows_[answer_as<std::string_view>(row["name"])].push_back(row);
    }
    const auto steps = answer_as<JsonList>(answer_["compiled"]);
    for (const Json step : steps) add_step(step);
    for (size_t position = 0; const Json step : steps) classify(model_.steps[position++], step);
    return std::move(model_);
  }

 private:
  using Step = CompiledModel::Step;
  using Kind = CompiledModel::Kind;
  using Products = CompiledModel::Products;

  struct Mark {
    int operation = CompiledModel::kNone;
    size_t length = 0;
  };

  void add_operation(Json described) {
    CompiledModel::Operation& operation = model_.operations.emplace_back();
    operation.name = answer_as<std::string_view>(described["name"]);
    operation.type = answer_as<std::string_view>(described["type"]);
    operation.inputs = inputs_of(described);
    for (const Json names : answer_as<JsonList>(described["tensors"]))
      operation.tensors.push_back(items_of<std::string>(names));
  }

  void add_step(Json described) {
    Step& step = model_.steps.emplace_back();
    step.name = with_names_restored(answer_as<std::string_view>(described["name"]));
    step.implementation = fact_of(described, "primitiveType");
    step.inputs = inputs_of(described);
    for (const Json output : answer_as<JsonList>(described["outputs"])) {
      step.outputs.push_back({type_spelled(answer_as<std::string_view>(output.at(0)))});
      if (!output.at(1).is_null()) step.outputs.back().shape = items_of<int64_t>(output.at(1));
    }
  }

  // What the profiler does not list was computed once, from constants.
  void classify(Step& step, Json described) {
    const auto name = answer_as<std::string_view>(described["name"]);
    const std::string_view layer = fact_of(described, "layerType");
    std::deque<Json>& rows = rows_[name];
    if (rows.empty() || layer == "Const") return;
    step.type = answer_as<std::string_view>(rows.front()["type"]);
    step.times = times_behind(items_of<int64_t>(rows.front()["means"]));
    rows.pop_front();
    if (std::ssize(step.times) != runs_)
      fail(ErrorKind::kEngine, "OpenVINO timed {} in {} of {} runs", step.name, step.times.size(), runs_);

    const std::vector<std::string_view> types = take_origins(step, fact_of(described, "originalLayersNames"));
    const Mark in_name = mark_at(name);
    if (step.origins.empty() && in_name.length > 0) step.origins = {in_name.operation};
    step.conversion = conversion_by(step, layer, types);
    step.kind = layer == "Input"                       ? Kind::kInput
                : layer == "Output"                    ? Kind::kOutput
                : step.conversion != Conversion::kNone ? Kind::kConversion
                                                       : Kind::kComputation;
    step.products = products_of(layer, types);
    step.only_moves = step.kind == Kind::kConversion ||
                      is_one_of(layer, {"Reshape", "Transpose", "Concatenation", "Split", "StridedSlice", "Gather",
                                        "Broadcast", "Tile", "Pad", "DepthToSpace", "SpaceToDepth", "ShuffleChannels"});
    step.precision = precision_of(step, layer, type_spelled(fact_of(described, "runtimePrecision")));
  }

  // The stated one may be that of any input: attention's mask, or the condition of an If. An implementation's name ends
  // in the type that it was chosen for, or in "I8" for bytes of either sign.
  static DataType precision_of(const Step& step, std::string_view layer, DataType stated) {
    if (is_one_of(layer, {"If", "TensorIterator"})) {
      const auto real = std::ranges::find_if(step.outputs, is_floating, &CompiledModel::Output::type);
      return real != step.outputs.end() ? real->type : stated;
    }
    const DataType chosen = type_spelled(step.implementation.substr(step.implementation.rfind('_') + 1));
    return chosen != DataType::kUndefined ? chosen : stated;
  }

  // Returns the type of each origin. One that OpenVINO made while compiling is named like "Convert_24772".
  std::vector<std::string_view> take_origins(Step& step, std::string_view list) const {
    std::vector<std::string_view> types;
    for (std::string_view origin; !list.empty(); list.remove_prefix(std::min(origin.size() + 1, list.size()))) {
      origin = list.substr(0, list.find(','));
      if (origin.empty()) continue;
      const Mark mark = mark_at(origin);
      step.ends_with_last_origin = mark.length == origin.size();
      if (mark.length > 0) {
        step.origins.push_back(mark.operation);
        types.emplace_back(model_.operations[mark.operation].type);
      } else {
        types.push_back(origin.substr(0, origin.find('_')));
      }
    }
    return types;
  }

  // A Convert that the model did not ask for has no origin, or inherits that of the operation beside it. On larger
  // tensors it is compiled as a Subgraph.
  Conversion conversion_by(const Step& step, std::string_view layer, const std::vector<std::string_view>& types) const {
    if (step.inputs.size() != 1 || step.outputs.size() != 1) return Conversion::kNone;
    const DataType from = model_.output_at(step.inputs[0]).type, to = step.outputs[0].type;
    if (layer == "Reorder") return from == to ? Conversion::kReorder : Conversion::kPrecision;
    const bool converts = layer == "Convert" || (layer == "Subgraph" && types.size() == 1 && from != to &&
                                                 (types[0] == "Convert" || (is_floating(from) && is_floating(to))));
    const bool was_asked_for = std::ranges::any_of(step.origins, [&](int origin) {
      return is_one_of(model_.operations[origin].type, {"Convert", "ConvertLike", "FakeQuantize"});
    });
    return converts && !was_asked_for ? Conversion::kPrecision : Conversion::kNone;
  }

  // A Subgraph is generated code: for attention, for a few small layers, or for a chain of elementwise operations.
  static Products products_of(std::string_view layer, const std::vector<std::string_view>& types) {
    if (is_one_of(layer, {"Convolution", "Deconvolution", "DeformableConvolution", "FullyConnected", "MatMul", "Gemm",
                          "GatherMatmul", "RNNCell", "RNNSeq", "If", "TensorIterator"})) {
      return Products::kOne;
    }
    const bool multiplies =
        layer == "Subgraph" && std::ranges::any_of(types, [](std::string_view type) {
          return is_one_of(type, {"MatMul", "FullyConnected", "Softmax", "ScaledDotProductAttention"});
        });
    return multiplies || is_one_of(layer, {"ScaledDotProductAttention", "LLMMLP", "QKVProjection", "LoRA"})
               ? Products::kSeveral
               : Products::kNone;
  }

  Mark mark_at(std::string_view text) const {
    if (!text.starts_with('<')) return {};
    size_t position = 0;
    const auto [end, error] = std::from_chars(text.data() + 1, text.data() + text.size(), position);
    const auto length = static_cast<size_t>(end - text.data());
    if (error != std::errc() || !text.substr(length).starts_with('>') || position >= model_.operations.size())
      return {};
    return {static_cast<int>(position), length + 1};
  }

  std::string with_names_restored(std::string_view marked) const {
    std::string name;
    while (!marked.empty()) {
      const Mark mark = mark_at(marked);
      mark.length > 0 ? name += model_.operations[mark.operation].name : name += marked.front();
      marked.remove_prefix(std::max<size_t>(mark.length, 1));
    }
    return name;
  }

  Json answer_;
  int64_t runs_;
  std::unordered_map<std::string_view, std::deque<Json>> rows_;  // the profiler's, by name and in order
  CompiledModel model_;
};

}  // namespace

CompiledModel read_compiled_model(simdjson::dom::element answer, int64_t runs) {
  return StepReader(answer, runs).read();
}

}  // namespace onnxscope
