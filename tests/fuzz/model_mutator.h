#pragma once

#include <cstdint>
#include <memory>

#include "onnxscope/base/bytes.h"
#include "onnxscope/format/messages.h"

namespace onnxscope::fuzz {

// Binary, or the text syntax, in which findings are kept so that people can read them.
std::shared_ptr<ModelProto> read_either_form(const Bytes& input);

// Changes a few sizes, types, attributes, operators or edges. Changing bytes blindly mostly breaks the encoding.
void mutate_model(ModelProto& model, uint32_t seed);

}  // namespace onnxscope::fuzz
