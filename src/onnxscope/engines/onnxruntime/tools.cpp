#include "onnxscope/engines/onnxruntime/tools.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "onnxscope/base/os/instructions.h"
#include "onnxscope/engines/driver/driver.h"
#include "onnxscope/engines/onnxruntime/node_names.h"
#include "onnxscope/format/load.h"
#include "onnxscope/format/save.h"
#include "onnxscope/format/wire_writer.h"

namespace onnxscope {
namespace {

DriverScript tools_script() {
  return {"onnxruntime's tools",
#include "embedded/onnxruntime_tools.py.inc"
          ,
          {"ORT_DISABLE_TELEMETRY=1"}};
}

// Without VNNI, x86 adds two products of bytes in 16 bits, which overflows unless weights have only seven.
bool byte_products_saturate() {
  return has_instructions(InstructionSet::kSse2) && !has_instructions(InstructionSet::kAvx512Vnni) &&
         !has_instructions(InstructionSet::kAvxVnni);
}

// Between two convolutions, staying in 8 bits spares conversions. What comes before the first or after the last, such
// as a detector's decoding of boxes, gains little and loses much. So does all but the products in a transformer.
std::vector<std::string> not_worth_quantizing(const Graph& graph) {
  std::vector<bool> follows(graph.values().size()), precedes(graph.values().size());
  const auto any_marked = [](const std::vector<ValueId>& values, const std::vector<bool>& marks) {
    return std::ranges::any_of(values, [&](ValueId value) { return value != kAbsent && marks[value]; });
  };
  const auto mark = [](const std::vector<ValueId>& values, std::vector<bool>& marks) {
    for (const ValueId value : values) {
      if (value != kAbsent) marks[value] = true;
    }
  };
  for (const NodeId id : graph.main().nodes) {
    const Node& node = graph.node(id);
    if (node.is("Conv") || any_marked(node.inputs, follows)) mark(node.outputs, follows);
  }
  std::vector<std::string> names;
  for (const NodeId id : std::views::reverse(graph.main().nodes)) {
    const Node& node = graph.node(id);
    if (node.is("Conv") || any_marked(node.outputs, precedes)) mark(node.inputs, precedes);
    const NodeId source = node.has_input(0) ? graph.value(node.inputs[0]).producer : kAbsent;
    const bool is_activation =
        (node.is("Relu") || node.is("Clip")) && source != kAbsent && graph.node(source).is("Conv");
    const bool lies_between = any_marked(node.inputs, follows) && any_marked(node.outputs, precedes);
    if (!node.is("Conv") && !node.is("Gemm") && !node.is("MatMul") && !is_activation && !lies_between)
      names.emplace_back(node.name);
  }
  return names;
}

}  // namespace

ModelTools::ModelTools(EngineWishes wishes) : wishes_(std::move(wishes)) {}

ModelTools::~ModelTools() = default;

std::shared_ptr<const Graph> ModelTools::with_names(const std::shared_ptr<const Graph>& graph) {
  return with_traceable_names(graph);
}

std::shared_ptr<const ModelProto> ModelTools::fuse_transformer(const Graph& graph) {
  const bool has_cache = std::ranges::any_of(
      graph.main().inputs, [&](ValueId input) { return graph.value(input).name.starts_with("past"); });
  return apply("fuse_transformer", graph,
               [&](JsonWriter& json) { json.member("family", has_cache ? "gpt2" : "bert"); });
}

std::shared_ptr<const ModelProto> ModelTools::quantize(const Graph& graph, const Quantization& quantization,
                                                       std::span<const NamedValues> calibration) {
  std::vector<std::string> excluded = quantization.kept_in_float;
  const auto write_settings = [&](JsonWriter& json) {
    json.member("excluded", excluded);
    if (quantization.kind != Quantization::Kind::kFourBit) json.member("seven_bits", byte_products_saturate());
  };
  if (quantization.kind == Quantization::Kind::kDynamic) return apply("quantize_dynamic", graph, write_settings);
  if (quantization.kind == Quantization::Kind::kFourBit) return apply("quantize_4_bits", graph, write_settings);
  std::ranges::move(not_worth_quantizing(graph), std::back_inserter(excluded));
  for (const NamedValues& sample : calibration) {
    driver().feed(sample);
    driver().call("keep_sample");
  }
  return apply("quantize_static", graph, write_settings);
}

Driver& ModelTools::driver() {
  if (driver_ && driver_->is_alive()) return *driver_;
  const std::vector<Path> interpreters = interpreters_to_try(wishes_.onnxruntime.python, wishes_.default_python);
  const std::optional<Path> python = interpreter_for(tools_script(), interpreters, wishes_.timeout_s);
  if (!python) fail(ErrorKind::kEngine, "this needs onnxruntime: pip install 'onnxscope[tune]'");
  auto started = std::make_unique<Driver>(tools_script(), *python, std::nullopt);
  started->start();
  return *(driver_ = std::move(started));
}

// The tools write files beside the one that they read, so they never see the user's.
std::shared_ptr<const ModelProto> ModelTools::apply(std::string_view tool, const Graph& graph,
                                                    FunctionRef<void(JsonWriter&)> write_settings) {
  const TemporaryFolder scratch;
  const Path source = scratch / "model.onnx", target = results_ / fmt::format("{}.onnx", ++result_count_);
  const bool large = encode(graph.model()).size() > kProtobufLimit / 2;
  driver().with_space([&] {
    save_model(graph.model(), source, {.external_data = large, .convert_attribute = true, .convert_typed_data = true});
  });
  driver().call(tool, [&](JsonWriter& json) {
    json.member("source", source.native());
    json.member("target", target.native());
    json.member("large", large);
    write_settings(json);
  });
  driver().pause();
  return load_model(target, {.no_copy = true});
}

}  // namespace onnxscope
