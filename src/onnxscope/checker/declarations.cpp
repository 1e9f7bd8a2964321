#include "onnxscope/checker/declarations.h"

#include <algorithm>

#include "onnxscope/checker/types.h"
#include "onnxscope/format/messages.h"

namespace onnxscope {
namespace {

const Fact& innermost(const Fact& fact) { return fact.container ? innermost(fact.container->element) : fact; }

}  // namespace

bool check_declaration(const Value& value, const Fact& actual, Problems& problems) {
  if (value.declared == nullptr) return true;
  const auto contradict = [&](const std::string& declared, const std::string& found) {
    problems.add(problem::kDeclarationMismatch, "{} '{}' is declared as {}, but is {}",
                 value.is_initializer() ? "the initializer" : "its output", value.name, declared, found);
    return false;
  };
  const Fact declared = Fact::declared(*value.declared, [](std::string_view) { return Dim::unknown(); });
  if (types_differ(declared, actual)) return contradict(type_text(declared), type_text(actual));
  const std::optional<Dims>& stated = innermost(declared).shape;
  const std::optional<Dims>& shape = innermost(actual).shape;
  const auto may_agree = [](const Dim& a, const Dim& b) { return !surely_differ(a, b); };
  if (!stated || !shape || std::ranges::equal(*stated, *shape, may_agree)) return true;
  return contradict(text_of(*stated), text_of(*shape));
}

}  // namespace onnxscope
