#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "onnxscope/format/schema.h"

namespace onnxscope {

// Fills messages from values that were written as text, for the readers of JSON and of protobuf's text format. Each
// call sets a single field, or appends to a repeated one. Errors do not say where, which the reader knows.
class FieldBuilder {
 public:
  enum class Takes { kMessage, kString, kNumber };  // the name of an enum's value counts as a number
  static Takes what_it_takes(Message& message, const Field& field);

  // `depth` is that of `message`, and 1 for the outermost.
  Message& add_message(Message& message, const Field& field, int depth);
  static void add_string(Message& message, const Field& field, std::string value);
  static void add_number(Message& message, const Field& field, std::string_view text);

 private:
  int64_t messages_ = 0;
};

}  // namespace onnxscope
