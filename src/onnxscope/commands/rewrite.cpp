#include "onnxscope/commands/rewrite.h"

#include <algorithm>
#include <map>
#include <utility>

#include "onnxscope/base/checked.h"
#include "onnxscope/base/os/output_path.h"
#include "onnxscope/commands/model_report.h"
#include "onnxscope/commands/text_loss.h"
#include "onnxscope/format/load.h"
#include "onnxscope/format/model_files.h"
#include "onnxscope/format/stored_tensors.h"

namespace onnxscope {
namespace {

using OperatorCounts = std::map<std::string_view, Report::OperatorCount>;

void count_operators(const Repeated<NodeProto>& nodes, int64_t Report::OperatorCount::*side, OperatorCounts& counts) {
  for (const NodeProto& node : nodes) {
    ++(counts[node.op_type].*side);
    for (const AttributeProto& attribute : node.attribute) count_operators(attribute.g->node, side, counts);
  }
}

// As the file stores them: a function's body counts once, beside its calls.
void count_operators(const ModelProto& model, int64_t Report::OperatorCount::*side, OperatorCounts& counts) {
  count_operators(model.graph->node, side, counts);
  for (const FunctionProto& function : model.functions) count_operators(function.node, side, counts);
}

int64_t bytes_of_tensors(const ModelProto& model) {
  int64_t bytes = 0;
  for (const TensorProto* tensor : stored_tensors(model))
    bytes = checked_add(bytes, byte_size(data_type_from(tensor->data_type), checked_product(tensor->dims)));
  return bytes;
}

Report::Rewriting summary_of(const ModelProto& before, const ModelProto& after) {
  Report::Rewriting summary{.tensor_bytes_before = bytes_of_tensors(before),
                            .tensor_bytes_after = bytes_of_tensors(after)};
  OperatorCounts counts;
  count_operators(before, &Report::OperatorCount::before, counts);
  count_operators(after, &Report::OperatorCount::after, counts);
  for (const auto& [op_type, count] : counts) {
    summary.operators.push_back({std::string(op_type), count.before, count.after});
    summary.nodes_before += count.before;
    summary.nodes_after += count.after;
  }
  std::ranges::stable_sort(summary.operators, std::greater(),
                           [](const Report::OperatorCount& row) { return std::abs(row.before - row.after); });
  return summary;
}

void save_rewritten(const ModelProto& model, const Path& target, SaveOptions options, std::vector<Path> sources,
                    std::vector<Warning>& warnings) {
  const ModelFormat format = options.format.value_or(model_format_of(target));
  const bool as_text = format != ModelFormat::kBinary;
  if (const auto loss = format == ModelFormat::kText ? describe_loss_in_text(model) : std::nullopt)
    warnings.push_back({"lost-in-text", *loss});
  if (const auto loss = describe_weights_left_behind(model, target)) warnings.push_back({"weights-left-behind", *loss});
  options.external_data = options.external_data || (sources.size() > 1 && !as_text && !is_stream(target));
  options.sources = std::move(sources);
  save_model(model, target, options);
}

}  // namespace

Report rewrite_file(const Path& source, const Path& target, const RewriteFileOptions& options) {
  const auto announce = [&](std::string_view step) {
    if (options.progress) options.progress(step);
  };
  check_save_path(target, options.saving);
  const std::shared_ptr<const ModelProto> original =
      load_model(source, {.no_copy = true, .external_data = ExternalData::kLoadIfPresent, .location = options.weights});
  announce("Rewriting");
  const Rewritten result = naming_file(source, [&] { return rewrite(original, options.rewriting); });

  Report report{.command = "rewrite"};
  naming_file(source, [&] {
    report.model = model_section(analyze_as_declared(std::make_shared<const Graph>(result.model)), target);
    report.rewriting = summary_of(*original, *result.model);
  });
  report.rewriting->source = source.native();
  for (const auto& [pass, count] : result.counts) report.rewrites.push_back({pass, count});
  report.warnings = result.warnings;
  if (options.check) {
    announce("Running both models");
    report.rewriting->check = naming_file(source, [&] {
      return check_rewrite(original, source, options.rewriting, result.model, *options.check, report.warnings);
    });
    if (!report.rewriting->check->passed) return report;
  }
  save_rewritten(*result.model, target, options.saving, files_of_model(*original, source), report.warnings);
  report.rewriting->saved = true;
  return report;
}

}  // namespace onnxscope
