#pragma once

#include <cstddef>
#include <span>

#include "onnxscope/format/message.h"
#include "onnxscope/format/schema.h"

// What can be done to a message of any kind. Where two are taken, they are of one kind.
namespace onnxscope {

// The length of a repeated field, and otherwise 1 where it is present.
size_t count_of(const Message& message, const Field& field);

void clear_field(Message& message, const Field& field);

// Where `field` is part of a oneof, clears its other members.
void clear_alternatives(Message& message, const Field& field);

// Whether the two would be written as the same bytes.
bool equal_messages(const Message& a, const Message& b);

// As protobuf merges: what is present in `from` replaces, lists are joined, sub-messages merge. Plunders `from`.
void merge_message(Message& into, Message& from);

void discard_unknown_fields(Message& message);

// 1 for a message without sub-messages.
int nesting_depth(const Message& message);

// The sub-messages in one field: none where it holds something else.
std::span<const MessagePtr> children_in(const Message& message, const Field& field);

}  // namespace onnxscope
