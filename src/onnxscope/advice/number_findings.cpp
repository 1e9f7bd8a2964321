#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <optional>

#include "onnxscope/advice/families.h"
#include "onnxscope/analysis/analysis.h"
#include "onnxscope/analysis/denormals.h"
#include "onnxscope/base/units.h"
#include "onnxscope/format/tensor_data.h"

// What the kind of number costs that a model's products are computed in.
namespace onnxscope {
namespace {

constexpr double kBestIntegerGain = 4;  // four bytes fill the lane of one float

bool is_product(const Node& node) {
  return (node.is("Conv") || node.is("ConvTranspose") || node.is("Gemm") || node.is("MatMul")) && node.has_input(0) &&
         node.has_input(1) && node.has_output(0);
}

const Node* float_product_in(const Report::Kernel& kernel, const Graph& graph) {
  if (!is_floating(data_type_named(kernel.dtype).value_or(DataType::kUndefined))) return nullptr;
  for (const int64_t id : kernel.nodes) {
    if (is_product(graph.node(static_cast<NodeId>(id)))) return &graph.node(static_cast<NodeId>(id));
  }
  return nullptr;
}

const Node* dequantizer_of(const Graph& graph, ValueId value) {
  const NodeId producer = graph.value(value).producer;
  const bool is_one =
      producer != kAbsent && graph.node(producer).is("DequantizeLinear") && graph.node(producer).has_input(0);
  return is_one ? &graph.node(producer) : nullptr;
}

// How many times as fast the machine multiplies bytes as float32.
std::optional<double> integer_gain_on(const Report& report) {
  if (!report.machine) return std::nullopt;
  const auto peak = [&](std::string_view dtype) {
    const auto found = std::ranges::find(report.machine->peaks, dtype, &Report::Machine::Peak::dtype);
    return found != report.machine->peaks.end() ? found->gflops.value_or(0) : 0;
  };
  return peak("int8") > 0 && peak("float32") > 0 ? std::optional(peak("int8") / peak("float32")) : std::nullopt;
}

struct Fallback {
  std::string_view cause, remedy;
  bool tuning_mends_it = false;

  auto operator<=>(const Fallback&) const = default;
};

bool is_quantized_again(const Graph& graph, ValueId result) {
  const std::span<const NodeId> readers = graph.consumers(result);
  if (readers.empty() || graph.value(result).is_output) return false;
  return std::ranges::all_of(readers, [&](NodeId id) {
    const Node& reader = graph.node(id);
    const bool passes_it_on = (reader.is("Relu") || reader.is("Clip")) && reader.has_output(0);
    return reader.is("QuantizeLinear") || (passes_it_on && is_quantized_again(graph, reader.outputs[0]));
  });
}

Fallback why_in_float(const Node& product, const Analysis& analysis, const EngineHabits& habits) {
  const Graph& graph = *analysis.graph;
  const Node *data = dequantizer_of(graph, product.inputs[0]), *weight = dequantizer_of(graph, product.inputs[1]);
  const auto type_before = [&](const Node* dequantizer) { return analysis.fact(dequantizer->inputs[0]).type; };
  const auto is_byte = [](DataType type) { return type == DataType::kInt8 || type == DataType::kUint8; };
  if (!habits.computes_qdq_in_integers)
    return {"this engine has no integer kernels for QuantizeLinear and DequantizeLinear", "Use another engine", true};
  if (!is_byte(type_before(data)) || !is_byte(type_before(weight)))
    return {"they are not quantised to 8-bit integers", "Quantise their activations and weights to 8-bit integers"};
  if (product.is("ConvTranspose"))
    return {"the engine has no integer ConvTranspose", "Leave these layers out when quantising"};
  if (product.is("Conv") && !habits.convolves_bytes_into_floats && !is_quantized_again(graph, product.outputs[0]))
    return {"their results are not quantised", "Quantise their results too, as an integer convolution needs"};
  if (habits.wants_unsigned_activations && type_before(data) == DataType::kInt8) {
    return {"their activations are signed, and the engine makes them unsigned only where one node reads them",
            "Make the activations unsigned, which changes no value", true};
  }
  return {"the engine has no integer kernel for their form", "Try another engine, or compute them in float", true};
}

const TensorProto* stored_tensor(const Graph& graph, ValueId id) {
  const Value& value = graph.value(id);
  const bool is_constant = value.producer != kAbsent && graph.node(value.producer).is("Constant") &&
                           !graph.node(value.producer).attributes.empty();
  const TensorProto* tensor = is_constant ? &*graph.node(value.producer).attributes[0].proto->t : value.initializer;
  const bool is_float = tensor != nullptr && tensor->data_type == static_cast<int32_t>(DataType::kFloat32);
  return is_float && is_loaded(*tensor) ? tensor : nullptr;
}

}  // namespace

void find_quantized_in_float(FindingSearch& search, const Analysis& analysis) {
  const Graph& graph = *analysis.graph;
  const Report& report = search.report();
  if (report.engine && search.habits().was_told_not_to_fuse_qdq(*report.engine)) return;
  const auto is_quantized = [&](const Node& node) {
    return is_product(node) && dequantizer_of(graph, node.inputs[0]) != nullptr &&
           dequantizer_of(graph, node.inputs[1]) != nullptr;
  };
  std::map<Fallback, double> causes;  // with the time of their products
  KernelPositions kernels = search.select([&](const Report::Kernel& kernel) {
    const Node* product = float_product_in(kernel, graph);
    if (product == nullptr || !is_quantized(*product)) return false;
    causes[why_in_float(*product, analysis, search.habits())] += search.time_of(kernel);
    return true;
  });
  if (kernels.empty()) return;
  const int64_t layers = std::ssize(kernels);
  const KernelPositions conversions = search.select([](const Report::Kernel& kernel) {
    return kernel.op_type == "QuantizeLinear" || kernel.op_type == "DequantizeLinear";
  });
  const double gain = std::max(integer_gain_on(report).value_or(kBestIntegerGain), 1.0);
  const double saving_us = search.time_of(kernels) * (1 - 1 / gain) + search.time_of(conversions);
  if (!search.matters(saving_us, 0.05)) return;
  kernels.insert(kernels.end(), conversions.begin(), conversions.end());
  const Fallback chief = std::ranges::max_element(causes, {}, [](const auto& entry) { return entry.second; })->first;
  search.add({"quantized-in-float",
              fmt::format("{} of {} fell back to float, {}because {} ({})", digits_text(layers),
                          counted(std::ranges::count_if(graph.nodes(), is_quantized), "quantised layer"),
                          causes.size() > 1 ? "mostly " : "", chief.cause, search.evidence(kernels)),
              std::string(chief.remedy), saving_us, kernels},
             !chief.tuning_mends_it                     ? search.invocation().comparison_with_changed()
             : search.habits().computes_qdq_in_integers ? search.invocation().command("tune")
                                                        : search.invocation().command("tune", {{"--engine", "any"}}));
}

// Some processors take no longer over them. So only slow kernels are suspected, which also spares reading every weight.
void find_denormal_weights(FindingSearch& search, const Analysis& analysis) {
  constexpr double kSlow = 0.25, kFewestShare = 0.001;
  int64_t denormals = 0;
  double saving_us = 0;
  const KernelPositions kernels = search.select([&](const Report::Kernel& kernel) {
    const Node* product = float_product_in(kernel, *analysis.graph);
    if (product == nullptr || kernel.device == DeviceKind::kGpu || kernel.roof_fraction > kSlow) return false;
    const TensorProto* stored = stored_tensor(*analysis.graph, product->inputs[1]);
    if (stored == nullptr) return false;
    const Tensor weight = Tensor::from_proto(*stored);
    const int64_t count = count_denormals(weight);
    if (static_cast<double>(count) <= kFewestShare * static_cast<double>(weight.size())) return false;
    denormals += count;
    saving_us += search.time_of(kernel) * (1 - kernel.roof_fraction.value_or(0));
    return true;
  });
  if (!search.matters(saving_us, 0.05)) return;
  search.add({"denormal-weights",
              fmt::format("Weights hold {}, which many processors multiply slowly ({})",
                          counted(denormals, "denormal number"), search.evidence(kernels)),
              "Set them to zero, as the pass flush-denormals does", saving_us, kernels},
             search.invocation().command("tune"));
}

void find_float_products(FindingSearch& search, const Analysis& analysis) {
  constexpr double kGainOfDotProducts = 2.5;  // without such an instruction, bytes are at most twice as fast
  const std::optional<double> gain = integer_gain_on(search.report());
  if (gain < kGainOfDotProducts || search.report().machine->device != DeviceKind::kCpu) return;
  const KernelPositions kernels = search.select([&](const Report::Kernel& kernel) {
    const Node* product = float_product_in(kernel, *analysis.graph);
    return product != nullptr && kernel.device != DeviceKind::kGpu && !product->is("ConvTranspose") &&
           stored_tensor(*analysis.graph, product->inputs[1]) != nullptr;
  });
  if (!search.matters(search.time_of(kernels), 0.5)) return;
  search.add({"float-products",
              fmt::format("Products with float32 weights take most of the time, and this processor multiplies 8-bit "
                          "integers {} times as fast ({})",
                          number_text(*gain), search.evidence(kernels)),
              "Quantise them to 8 bits, which changes results", search.time_of(kernels) * (1 - 1 / *gain), kernels},
             search.invocation().inexact_tuning());
}

}  // namespace onnxscope
