#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "onnxscope/rewrite/patterns/expression.h"

// The computations that exporters spell out and engines have one kernel for. Each is described here once, for
// rewriting, for the runtime's fusion and for findings. Each function is asked about a node, and looks backwards.
namespace onnxscope {

struct Occurrence {
  std::vector<const Node*> nodes;  // the last to run comes first
  const Node* chief = nullptr;     // the telltale one, such as GELU's Erf
  std::string objection;           // empty unless it is only near

  const Node& last() const { return *nodes.front(); }
};

// x * gate(x)
struct GatedActivation : Occurrence {
  enum class Kind { kGelu, kGeluTanh, kSwish, kHardSwish };

  Kind kind;
  ValueId x;
  double alpha;  // of Swish
};

// A near match is always a GELU: the others are too short for their form to mean anything.
std::optional<GatedActivation> find_gated_activation(const GraphView& view, const Node& last,
                                                     Likeness likeness = Likeness::kExact);

struct Normalization : Occurrence {
  bool centred;  // LayerNormalization, rather than RMSNormalization
  ValueId x;
  int64_t axis;  // from the end
  double epsilon;
  ValueId scale = kAbsent, bias = kAbsent;
};

// At the node that divides by the deviation. A scale and a bias that follow it are taken too.
std::optional<Normalization> find_normalization(const GraphView& view, const Node& division,
                                                Likeness likeness = Likeness::kExact);

struct SpelledSoftmax : Occurrence {
  bool logarithmic;
  ValueId x;
  int64_t axis;  // from the end, where the rank is known
};

std::optional<SpelledSoftmax> find_softmax(const GraphView& view, const Node& last);

// Which of a tensor's axes are the batch, the heads, the positions and the elements of a head.
using HeadAxes = std::array<int64_t, 4>;

inline constexpr HeadAxes kHeadsFirst = {0, 1, 2, 3}, kPositionsFirst = {0, 2, 1, 3};

// Softmax(Where(keep, Q K' * scale, fill) + biases) V
struct SpelledAttention : Occurrence {
  // A tensor that the queries, the keys or the values can be taken from.
  struct Source {
    ValueId value;
    HeadAxes axes;
    double scale;
  };

  // Of Q, K and V: the product's own operand, and then what lies behind each Transpose and scaling before it. Empty
  // unless the rank is four.
  std::array<std::vector<Source>, 3> sources;
  double scale;
  ValueId keep;
  double fill;
  std::array<ValueId, 2> biases;
};

// At the product with the values.
std::optional<SpelledAttention> find_attention(const GraphView& view, const Node& last,
                                               Likeness likeness = Likeness::kExact);

// The `pads` with which a Conv does the work of the Pad before it as well.
std::optional<std::vector<int64_t>> find_padded_convolution(const GraphView& view, const Node& convolution);

}  // namespace onnxscope
