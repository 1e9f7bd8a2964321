#pragma once

#include <cstddef>
#include <span>

#include "bindings/messages/live_message.h"

// Values on their way between Python and a message's fields, with protobuf's rules and exceptions.
namespace onnxscope::python {

nb::object get_field(LiveMessage& owner, const Field& field);

// For a number or string.
void set_field(LiveMessage& owner, const Field& field, nb::handle value);

// As a constructor takes its keywords.
void initialize_fields(LiveMessage& owner, const nb::dict& values);

// Raises ValueError where there is none.
const Field& field_named(const Message& message, nb::handle name);

// `index` must be in range.
nb::object get_element(LiveMessage& owner, const Field& field, size_t index);

// Puts copies of `values` in place of the elements [begin, end), as far as those exist. Changes nothing on an error.
void splice_elements(LiveMessage& owner, const Field& field, size_t begin, size_t end, nb::handle values);

// Keeps only the elements at `order`, each at most once, in that order.
void rearrange_elements(LiveMessage& owner, const Field& field, std::span<const size_t> order);

}  // namespace onnxscope::python
