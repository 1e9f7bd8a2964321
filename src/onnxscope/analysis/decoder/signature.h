#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "onnxscope/analysis/decoder/kinds.h"
#include "onnxscope/graph/fact.h"
#include "onnxscope/graph/graph.h"
#include "onnxscope/ops/operator.h"

// A decoder is a model that is run in steps. A step takes some new tokens and the caches that the step before left (the
// "past"), and gives scores for the next token and the caches for the next step (the "present").
namespace onnxscope {

// The sizes that decide the shapes of a step's inputs.
struct StepSizes {
  int64_t batch = 1, past = 0, tokens = 1;
  int64_t capacity = 0;  // of buffers whose size the model leaves open
  int64_t encoder = 0;   // the length of what an encoder gave

  int64_t total() const { return past + tokens; }
  // Of a shape in `StepSymbols`.
  Shape shape_of(const Dims& shape) const;
};

struct StepSymbols {
  Dim batch = Dim::symbol("batch"), past = Dim::symbol("past"), tokens = Dim::symbol("tokens");
  Dim capacity = Dim::symbol("capacity"), encoder = Dim::symbol("encoder");
};

struct Decoder {
  struct Input {
    ValueId value;
    std::string name;
    DataType type;
    Dims shape;  // in `StepSymbols`
    InputRole role = InputRole::kOther;
  };

  struct Cache {
    Input past;
    ValueId present = kAbsent;  // an encoder's cache may have none
    CacheKind kind = CacheKind::kRecurrent;
    int64_t axis = kAbsent;     // of the positions, where it is growing or a buffer
    NodeId update = kAbsent;    // the node that adds the new positions
    bool is_shareable = false;  // that node alone reads the past, and is right when the present is the same memory
    bool wraps = false;         // a buffer that drops its oldest positions

    bool has_positions() const { return axis != kAbsent; }
    // Of one sequence. Zero where it has no positions.
    int64_t bytes_per_token() const;
    // Of what it holds before a step of these sizes, without any spare room.
    int64_t filled_bytes(const StepSizes& sizes) const;
  };

  std::vector<Input> inputs;  // all but the caches. The first is the tokens or their embeddings
  std::vector<Cache> caches;
  ValueId logits = kAbsent;
  std::optional<int64_t> vocabulary;  // the rows of the table in which tokens are looked up

  // What the model calls its open sizes.
  std::string batch_name, tokens_name;
  std::vector<std::string> encoder_names;
  std::vector<std::string> given_names;  // of the caches' sizes that the hints settled

  const Input& sequence() const { return inputs.front(); }
  bool has(InputRole role) const;
  int64_t tokens_axis() const { return sequence().shape.size() > 1 ? 1 : 0; }
  std::optional<int64_t> fixed_batch() const { return tokens_axis() == 0 ? 1 : sequence().shape[0].constant(); }
  bool takes_single_tokens() const { return sequence().shape[tokens_axis()] == 1; }
};

// What is known of a model from elsewhere.
struct DecoderHints {
  std::map<std::string, InputRole, std::less<>> roles;  // by the input's name
  std::string logits;
  std::map<std::string, int64_t> dims;  // for open sizes of caches that the graph does not tell
};

// Reads the graph first, and the names where that leaves a choice. Throws, with the reason, for a model that is none.
Decoder find_decoder(const Graph& graph, const DecoderHints& hints = {},
                     const OperatorTable& operators = OperatorTable::standard());

// Of an operator that keeps a cache itself: the input whose present is output 1. The next input's is output 2.
std::optional<int> first_past_input(const Node& node);

}  // namespace onnxscope
