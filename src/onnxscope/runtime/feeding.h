#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "onnxscope/runtime/session.h"

// From a caller's inputs to an executor's slots.
namespace onnxscope {

std::vector<std::string_view> names_of(const Graph& graph, std::span<const ValueId> values);

// Throws unless it has the declared type, rank and fixed sizes.
void check_input(const Program& program, ValueId input, const Datum& datum);

// Throws also for an input that is missing, or that the model lacks.
void feed_inputs(Executor& executor, const NamedValues& inputs);

}  // namespace onnxscope
