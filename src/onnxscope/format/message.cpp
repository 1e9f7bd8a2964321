#include "onnxscope/format/message.h"

#include <array>

#include "onnxscope/format/schema.h"

namespace onnxscope {

MessagePtr make_message(MessageKind kind) { return schema_of(kind).make(); }

MessagePtr clone(const Message& message) { return schema_of(message.kind()).clone(message); }

const Message& empty_message(MessageKind kind) {
  static const auto kEmpty = [] {
    std::array<MessagePtr, kMessageKindCount> messages;
    for (int i = 0; i < kMessageKindCount; ++i) messages[i] = make_message(static_cast<MessageKind>(i));
    return messages;
  }();
  return *kEmpty[static_cast<int>(kind)];
}

AnyRepeated::AnyRepeated(const AnyRepeated& other) {
  pointers.reserve(other.pointers.size());
  for (const MessagePtr& element : other.pointers) pointers.push_back(clone(*element));
}

AnyRepeated::~AnyRepeated() = default;

}  // namespace onnxscope
