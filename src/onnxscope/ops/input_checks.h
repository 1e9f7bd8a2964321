#pragma once

#include <initializer_list>
#include <string_view>

#include "onnxscope/ops/context.h"

// For operators whose inputs have fixed layouts. An input that is omitted, or whose rank is unknown, passes each check.
namespace onnxscope {

// Dim::unknown() stands for any size.
void require_shape(const OpContext& context, int index, std::initializer_list<Dim> expected);
void require_elements(const OpContext& context, int index, const Dim& expected);
void require_broadcast_to(const OpContext& context, int index, const Dims& target);

// An error where one of the two is given without the other.
void require_together(const OpContext& context, int first, int second);

// An integer attribute that counts something, so that zero is an error too.
int64_t positive_attribute(const Attributes& attributes, std::string_view name,
                           std::optional<int64_t> fallback = std::nullopt);

// The size of each of `parts` equal parts. A remainder is an error that names `what`.
Dim divide_evenly(const Dim& whole, const Dim& parts, std::string_view what);

// How many of these inputs the node has.
int64_t count_inputs(const OpContext& context, std::initializer_list<int> indices);

// All inputs and outputs, except that at most `rows` rows are read from each of the inputs in `tables`.
Dim bytes_with_lookups(const OpContext& context, std::initializer_list<int> tables, const Dim& rows);

}  // namespace onnxscope
