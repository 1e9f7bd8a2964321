#include "onnxscope/engines/choice.h"

#include <algorithm>

#include "onnxscope/base/error.h"
#include "onnxscope/engines/builtin/builtin_engine.h"
#include "onnxscope/engines/onnxruntime/onnxruntime_engine.h"

namespace onnxscope {

Engines choose_engines(std::span<const std::string> names, const EngineWishes& wishes) {
  constexpr std::string_view kAny = "any";
  const auto named = [&](std::string_view name) { return std::ranges::count(names, name) > 0; };
  for (const std::string& name : names) {
    require(name == kOnnxruntime || name == kBuiltin || name == kAny, "the engine is onnxruntime or builtin, not '{}'",
            name);
  }
  require(!wishes.timeout_s || *wishes.timeout_s > 0, "the timeout must be a positive number of seconds");
  const bool has_options = wishes.onnxruntime != OnnxruntimeOptions{};
  const bool wants_onnxruntime = names.empty() || named(kOnnxruntime) || named(kAny);
  require(wants_onnxruntime || !has_options,
          "the built-in engine takes none of onnxruntime's options, such as --provider, --opt-level or --save-trace");

  const auto onnxruntime = wants_onnxruntime ? find_onnxruntime(wishes, has_options || named(kOnnxruntime)) : nullptr;
  const auto builtin = builtin_engine();
  if (names.empty()) return {onnxruntime ? onnxruntime : builtin};
  Engines engines;
  const auto add = [&](const std::shared_ptr<const Engine>& engine) {
    if (engine && std::ranges::count(engines, engine) == 0) engines.push_back(engine);
  };
  for (const std::string& name : names) {
    if (name != kBuiltin) add(onnxruntime);
    if (name != kOnnxruntime) add(builtin);
  }
  return engines;
}

}  // namespace onnxscope
