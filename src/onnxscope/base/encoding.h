#pragma once

#include "onnxscope/base/bytes.h"

namespace onnxscope {

// A JSON file as UTF-8 without a byte-order mark. It may be in UTF-16, as PowerShell's `>` writes it.
Bytes as_utf8(const Bytes& contents);

}  // namespace onnxscope
