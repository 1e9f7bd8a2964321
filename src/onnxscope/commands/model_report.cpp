#include "onnxscope/commands/model_report.h"

#include <algorithm>

#include "onnxscope/format/messages.h"

namespace onnxscope {
namespace {

Report::Extents extents_of(const std::optional<Dims>& shape) {
  if (!shape) return std::nullopt;
  std::vector<Report::Extent> extents;
  extents.reserve(shape->size());
  for (const Dim& dim : *shape) extents.push_back(dim.is_constant() ? Report::Extent(*dim.constant()) : dim.text());
  return extents;
}

}  // namespace

Report::Value value_row(const Analysis& analysis, ValueId value, bool symbolic) {
  const Fact& fact = analysis.fact(value);
  const bool typed = fact.container || fact.type != DataType::kUndefined;
  Report::Value row{std::string(analysis.graph->value(value).name), typed ? type_text(fact) : "",
                    extents_of(fact.shape)};
  if (!symbolic || !analysis.symbolic || !fact.shape) return row;
  std::optional<Dims> formulas = analysis.symbolic->inference.facts[value].shape;
  if (!formulas || formulas->size() != fact.shape->size()) return row;
  for (size_t axis = 0; axis < formulas->size(); ++axis) {
    (*formulas)[axis] = analysis.confirmed((*formulas)[axis], (*fact.shape)[axis]).value_or(Dim::unknown());
  }
  row.shape_formula = extents_of(formulas);
  return row;
}

Report::Value weight_row(const Analysis& analysis, const Weight& weight) {
  return {std::string(analysis.graph->value(weight.value).name), std::string(name_of(weight.type)),
          extents_of(weight.shape)};
}

Report::Model model_header(const ModelProto& proto, const Path& path) {
  Report::Model model{path.native(),
                      proto.graph->name,
                      proto.producer_name,
                      proto.ir_version,
                      std::ssize(proto.graph->node),
                      std::ssize(proto.functions)};
  if (!proto.producer_version.empty()) model.producer += " " + proto.producer_version;
  for (const OperatorSetIdProto& opset : proto.opset_import) {
    model.opsets.push_back({opset.domain.empty() ? "ai.onnx" : opset.domain, std::to_string(opset.version)});
  }
  for (const StringStringEntryProto& entry : proto.metadata_props) model.metadata.push_back({entry.key, entry.value});
  return model;
}

Report::Model model_section(const Analysis& analysis, const Path& path) {
  const Graph& graph = *analysis.graph;
  Report::Model model = model_header(graph.model(), path);
  model.nodes = std::ssize(graph.nodes());
  for (const ValueId input : graph.main().inputs) model.inputs.push_back(value_row(analysis, input, true));
  for (const ValueId output : graph.main().outputs) model.outputs.push_back(value_row(analysis, output, true));
  return model;
}

std::vector<Report::Dimension> dimension_rows(const Analysis& analysis) {
  std::vector<Report::Dimension> rows;
  rows.reserve(analysis.inputs.dimensions.size());
  for (const InputDimension& dimension : analysis.inputs.dimensions) {
    rows.push_back({dimension.name, dimension.assumed ? "assumed" : "given", dimension.value});
  }
  for (const auto& [name, open] : analysis.concrete.inference.open_sizes) {
    const bool given = analysis.inputs.concrete_names.contains(name);
    const Node& node = analysis.graph->node(open.node);
    const bool folded = node.has_output(0) && analysis.fact(node.outputs[0]).constant;
    const bool observed = analysis.inputs.observed && analysis.inputs.observed->contains(name);
    if (given) rows.push_back({name, observed ? "data" : "given", open.size.constant(), std::nullopt, open.reason});
    if (!given && !folded) rows.push_back({name, "data", std::nullopt, open.size.upper_bound(), open.reason});
  }
  return rows;
}

}  // namespace onnxscope
