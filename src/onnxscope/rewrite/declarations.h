#pragma once

#include "onnxscope/rewrite/editor.h"

// What a rewritten model says of its values' types and shapes. No size is written that might not hold in some run.
namespace onnxscope {

// Brings a declaration of the original up to date. A size that cannot be confirmed stays only where nothing else
// could tell it: at a graph's edge, and after an unknown operator.
void refresh_declaration(const Editor& editor, ValueId id, ValueInfoProto& info);

// For a value that becomes an input or an output. Throws where its type is unknown. The checker wants a rank, so
// where none is certain, `likely` is asked for what the model's declarations imply.
ValueInfoProto declaration_of(const Editor& editor, ValueId id, FunctionRef<Fact()> likely);

}  // namespace onnxscope
