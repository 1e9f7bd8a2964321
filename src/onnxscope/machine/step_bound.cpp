#include "onnxscope/machine/step_bound.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "onnxscope/base/checked.h"
#include "onnxscope/machine/latency_bound.h"
#include "onnxscope/machine/least_work.h"
#include "onnxscope/ops/contrib_attention.h"

namespace onnxscope {
namespace {

bool is_table_of_angles(const Node& node, size_t input) {
  return node.op_type == "GroupQueryAttention" && (input == GroupQueryInputs::kCos || input == GroupQueryInputs::kSin);
}

double weight_bytes_read(const Analysis& step, std::span<const NodeId> nodes) {
  std::map<ValueId, double> read;
  for (const NodeId id : nodes) {
    const Node& node = step.graph->node(id);
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (!is_table_of_angles(node, i)) note_weight_read(step, node, i, read);
    }
  }
  double bytes = 0;
  for (const Weight& weight : step.weights.used) bytes += read[weight.value];
  return bytes;
}

int64_t cache_bytes_read(const Analysis& step, const Decoder& decoder, const StepSizes& sizes, const StepParts& parts) {
  int64_t bytes = 0;
  for (size_t i = 0; i < decoder.caches.size(); ++i) {
    if (parts.readers[i] == kAbsent) continue;
    const Attributes reader(step.graph->node(parts.readers[i]));
    const int64_t window = std::max(reader.integer("local_window_size", -1), reader.integer("left_window_size", -1));
    StepSizes seen = sizes;
    if (window > 0) seen.past = std::min(sizes.past, window - 1);
    bytes = checked_add(bytes, decoder.caches[i].filled_bytes(seen));
  }
  return bytes;
}

}  // namespace

void count_step(Report::Generation& row, const Analysis& step, const Decoder& decoder, const StepSizes& sizes,
                const StepParts& parts) {
  const std::vector<NodeId> nodes = needed_nodes(step);
  Dim macs;
  for (const NodeId id : nodes) macs += step.concrete.of(step.graph->node(id)).macs;
  row.macs = macs.constant();
  row.weight_bytes = std::llround(weight_bytes_read(step, nodes));
  row.cache_read_bytes = cache_bytes_read(step, decoder, sizes, parts);
}

void bound_step(Report::Generation& row, const Analysis& step, const StepParts& parts, Roofs& roofs) {
  double arithmetic_us = 0, attending_us = 0;
  for (const NodeId id : needed_nodes(step)) {
    const double us = least_arithmetic_us(step, step.graph->node(id), roofs);
    arithmetic_us += us;
    if (parts.of_node[id] == StepPart::kAttention) attending_us += us;
  }
  const auto bytes = static_cast<double>(checked_add(row.weight_bytes, row.cache_read_bytes));
  const double reading_us = roofs.reading_us(bytes), limit_us = std::max(arithmetic_us, reading_us);
  if (limit_us <= 0) return;
  const bool is_memory_bound = reading_us >= arithmetic_us;
  row.limit_us = limit_us;
  row.limit_tokens_per_s = 1e6 * static_cast<double>(row.batch * row.tokens) / limit_us;
  row.bound = is_memory_bound ? KernelBound::kMemory : KernelBound::kCompute;
  row.attention_limit_us =
      is_memory_bound ? limit_us * static_cast<double>(row.cache_read_bytes) / bytes : attending_us;
  row.weights_limit_us = limit_us - *row.attention_limit_us;
}

}  // namespace onnxscope
