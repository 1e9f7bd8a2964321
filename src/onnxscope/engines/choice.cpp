#include "onnxscope/engines/choice.h"

#include <algorithm>

#include "onnxscope/base/error.h"
#include "onnxscope/engines/builtin/builtin_engine.h"
#include "onnxscope/engines/onnxruntime/onnxruntime_engine.h"
#include "onnxscope/engines/openvino/openvino_engine.h"

namespace onnxscope {
namespace {

constexpr std::string_view kAny = "any";

bool has_onnxruntime_options(const EngineWishes& wishes) {
  return wishes.onnxruntime != OnnxruntimeOptions{.python = wishes.onnxruntime.python};
}

std::shared_ptr<const Engine> default_engine(const EngineWishes& wishes) {
  if (!wishes.engine_options.empty()) {
    require(!has_onnxruntime_options(wishes),
            "--engine-option is for OpenVINO, and other options that were given are for onnxruntime");
    return find_openvino(wishes, true);
  }
  if (auto onnxruntime = find_onnxruntime(wishes, has_onnxruntime_options(wishes))) return onnxruntime;
  if (wishes.onnxruntime.python.empty()) return builtin_engine();
  const auto openvino = find_openvino(wishes, false);
  return openvino ? openvino : find_onnxruntime(wishes, true);
}

}  // namespace

Engines choose_engines(std::span<const std::string> names, const EngineWishes& wishes) {
  for (const std::string& name : names) {
    require(name == kOnnxruntime || name == kOpenvino || name == kBuiltin || name == kAny,
            "the engine is onnxruntime, openvino or builtin, not '{}'", name);
  }
  require(!wishes.timeout_s || *wishes.timeout_s > 0, "the timeout must be a positive number of seconds");
  if (names.empty()) return {default_engine(wishes)};

  const auto named = [&](std::string_view name) { return std::ranges::count(names, name) > 0; };
  const bool wants_onnxruntime = named(kOnnxruntime) || named(kAny), wants_openvino = named(kOpenvino) || named(kAny);
  const bool has_python = !wishes.onnxruntime.python.empty(), has_engine_options = !wishes.engine_options.empty();
  require(wants_onnxruntime || wants_openvino || !(has_onnxruntime_options(wishes) || has_python),
          "the built-in engine takes none of onnxruntime's options, such as --provider, --opt-level or --save-trace");
  require(wants_onnxruntime || !has_onnxruntime_options(wishes),
          "OpenVINO takes none of onnxruntime's options, such as --provider, --opt-level or --save-trace. Give its own "
          "with --engine-option, as in DEVICE=GPU");
  require(wants_openvino || !has_engine_options,
          "--engine-option is for --engine openvino. onnxruntime takes --session-option and --provider-option");

  const auto openvino = wants_openvino ? find_openvino(wishes, named(kOpenvino) || has_engine_options) : nullptr;
  const bool needs_onnxruntime = named(kOnnxruntime) || has_onnxruntime_options(wishes) || (has_python && !openvino);
  const auto onnxruntime = wants_onnxruntime ? find_onnxruntime(wishes, needs_onnxruntime) : nullptr;
  const Engines installed{onnxruntime, builtin_engine(), openvino};
  Engines engines;
  for (const std::string& name : names) {
    for (const std::shared_ptr<const Engine>& engine : installed) {
      if (engine && (name == kAny || name == engine->name()) && std::ranges::count(engines, engine) == 0)
        engines.push_back(engine);
    }
  }
  return engines;
}

}  // namespace onnxscope
