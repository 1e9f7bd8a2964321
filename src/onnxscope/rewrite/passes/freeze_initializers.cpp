#include "onnxscope/rewrite/passes/passes.h"

namespace onnxscope {

// While it is listed as an input, a caller may replace an initializer, so that no other pass can rely on it.
int64_t freeze_initializers(Editor& editor) {
  int64_t frozen = 0;
  for (ScopeId scope = 0; scope < editor.scope_count(); ++scope) {
    std::vector<Port> inputs = editor.scope(scope).inputs;
    const auto count = std::erase_if(inputs, [&](const Port& port) {
      return editor.value(port.value).is_initializer() && !editor.value(port.value).is_pinned;
    });
    if (count > 0) editor.set_inputs(scope, std::move(inputs));
    frozen += static_cast<int64_t>(count);
  }
  return frozen;
}

}  // namespace onnxscope
