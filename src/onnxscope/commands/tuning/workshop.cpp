#include "onnxscope/commands/tuning/workshop.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "onnxscope/format/stored_tensors.h"
#include "onnxscope/measure/failure.h"
#include "onnxscope/rewrite/float32.h"

namespace onnxscope {
namespace {

using Product = Workshop::Product;

std::shared_ptr<const ModelProto> model_of(const Product& product) { return {product.graph, &product.graph->model()}; }

void note_step(Product& product, const std::string& step) {
  if (std::ranges::count(product.steps, step) == 0) product.steps.push_back(step);
}

Product rewritten(Product product, const RewriteOptions& options) {
  const Rewritten result = rewrite(model_of(product), options);
  if (!result.counts.empty()) product.graph = std::make_shared<const Graph>(result.model);
  for (const Rewritten::PassCount& row : result.counts) note_step(product, row.pass);
  return product;
}

bool has_float16_weights(const Product& product) {
  return std::ranges::any_of(stored_tensors(product.graph->model()), [](const TensorProto* tensor) {
    return tensor->data_type == static_cast<int32_t>(DataType::kFloat16);
  });
}

Product widened(Product product) {
  product.graph = std::make_shared<const Graph>(computing_in_float32(model_of(product)));
  note_step(product, "float32");
  return product;
}

std::string identity_of(const Remedy& remedy) {
  const auto* quantization = std::get_if<Quantization>(&remedy.action);
  return quantization != nullptr ? fmt::format("{} {}", remedy.name, fmt::join(quantization->kept_in_float, "\n"))
                                 : remedy.name;
}

// A tool that finds nothing to do still writes a model.
bool has_same_operators(const Graph& a, const Graph& b) {
  const auto census = [](const Graph& graph) {
    std::map<std::string_view, int64_t> counts;
    for (const Node& node : graph.nodes()) ++counts[node.op_type];
    counts.erase("Constant");
    return counts;
  };
  return census(a) == census(b);
}

}  // namespace

Workshop::Workshop(std::shared_ptr<const Graph> original, EngineWishes wishes)
    : original_{std::move(original)}, tools_(std::move(wishes)) {}

const Product& Workshop::make(std::span<const Remedy> remedies, std::span<const NamedValues> calibration) {
  const Product* product = &original_;
  for (const Remedy& remedy : remedies) {
    const std::pair key(product->graph.get(), identity_of(remedy));
    if (!made_.contains(key)) {
      const auto failure = failure_of([&] { made_.emplace(key, apply(remedy, *product, calibration)); });
      if (failure) made_.emplace(key, *failure);
    }
    if (const Error* failure = std::get_if<Error>(&made_.at(key))) throw Error(*failure);
    product = &std::get<Product>(made_.at(key));
  }
  return *product;
}

Product Workshop::apply(const Remedy& remedy, Product product, std::span<const NamedValues> calibration) {
  if (const auto* options = std::get_if<RewriteOptions>(&remedy.action)) return rewritten(std::move(product), *options);
  if (std::holds_alternative<Remedy::ToFloat32>(remedy.action)) return widened(std::move(product));
  Product result = product;
  if (const auto* quantization = std::get_if<Quantization>(&remedy.action)) {
    // The quantisers want weights as float32 initializers, with every scale folded into them.
    if (has_float16_weights(result)) result = widened(std::move(result));
    result = rewritten(std::move(result), {.inline_functions = true});
    result.before_quantizing = ModelTools::with_names(result.graph);
    result.graph =
        std::make_shared<const Graph>(tools_.quantize(*result.before_quantizing, *quantization, calibration));
    if (has_same_operators(*result.graph, *result.before_quantizing))
      unsupported("onnxruntime's quantiser found no layer that it takes");
  } else {
    result.graph = std::make_shared<const Graph>(tools_.fuse_transformer(*product.graph));
    if (has_same_operators(*result.graph, *product.graph)) return product;
  }
  note_step(result, remedy.name);
  return result;
}

}  // namespace onnxscope
