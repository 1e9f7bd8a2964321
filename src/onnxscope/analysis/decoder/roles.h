#pragma once

#include <optional>
#include <span>

#include "onnxscope/analysis/decoder/signature.h"

namespace onnxscope {

// Gives each input its role: by the hints, by the operator that it reaches, by its name, or by what is left. Their
// shapes are still the declared ones. `caches` tell which sizes are an encoder's.
void assign_roles(std::span<Decoder::Input> inputs, const Graph& graph, const DecoderHints& hints,
                  std::span<const Decoder::Cache> caches);

// The rows of the largest stored table in which the input's elements are looked up.
std::optional<int64_t> rows_looked_up(const Graph& graph, ValueId input);

bool is_named_for_encoder(std::string_view name);

}  // namespace onnxscope
