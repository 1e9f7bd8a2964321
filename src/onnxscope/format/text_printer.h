#pragma once

#include <set>
#include <string>
#include <string_view>

#include "onnxscope/base/function_ref.h"
#include "onnxscope/format/messages.h"

namespace onnxscope {

// A model, graph, function or node in ONNX's text syntax, handed to `sink` a part at a time.
void print_text(const Message& message, FunctionRef<void(std::string_view)> sink);

std::string to_text(const Message& message);

// The fields in use that the syntax has no form for, such as "NodeProto.doc_string". Throws where one of them is part
// of what the model computes.
std::set<std::string> fields_lost_in_text(const ModelProto& model);

}  // namespace onnxscope
