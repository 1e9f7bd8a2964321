#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "onnxscope/engines/onnxruntime/providers.h"
#include "onnxscope/trace/timeline.h"

// What onnxruntime's optimisers make of a graph's nodes.
namespace onnxscope {

// A node that a kernel may have absorbed after its core.
struct FusionStep {
  enum class Operands : uint8_t { kAny, kConstant, kComputed };  // those that do not come from the step before

  std::string_view op_types;  // separated by spaces
  Operands operands = Operands::kAny;
  bool repeats = false;
};

// One way in which a kernel can stem from a node, its core.
struct Fusion {
  // Where one node becomes several kernels, the first takes it and the later ones share it.
  enum class Part : uint8_t { kWhole, kFirst, kLater };

  std::string_view core;
  std::span<const FusionStep> tail;  // in order, each optional
  Part part = Part::kWhole;
};

// The likeliest first. The result may refer to `kernel`.
std::vector<Fusion> fusions_of(const Timeline::Kernel& kernel);

// These become two or three kernels, which may be fused further: the table of fusions has rows for their parts.
inline constexpr std::string_view kActivationsInParts = "HardSwish Mish Swish";

bool is_among(std::string_view op_type, std::string_view op_types);
// Whether its node has no name, so that the trace calls it by its operator and index.
bool is_unnamed(const Timeline::Kernel& kernel);
// Whether it is always the engine's own addition, whose output holds the values of its input.
bool is_conversion(const Timeline::Kernel& kernel);
// Whether the engine adds kernels of this type too, beside those that the model asks for.
bool may_be_layout(std::string_view op_type);
bool can_contract(std::string_view op_type);
bool is_attention(std::string_view op_type);
// Whether it is a part of the graph that a provider compiled, of which the trace tells nothing.
bool is_partition(const Timeline::Kernel& kernel);

}  // namespace onnxscope
