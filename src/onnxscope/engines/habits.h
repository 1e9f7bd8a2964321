#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "onnxscope/report/report.h"

namespace onnxscope {

struct SessionSettings;

// A change to an engine's settings that keeps results, and makes some models faster.
struct Tweak {
  enum class Worth : uint8_t { kAlways, kOnceFound, kWithThreads, kWhereQuantized };  // when it is worth a try

  std::string_view name, effect;
  Worth worth = Worth::kAlways;
  std::string_view answers;                   // a kind of finding
  bool (*apply)(SessionSettings&) = nullptr;  // false where the user has chosen that setting
};

// What advice needs to know of the engine that ran a model. A remedy is empty where the engine has none of its own.
struct EngineHabits {
  bool converts_float16_inside_kernels = false;  // so that the conversions have no time of their own
  bool leaves_listed_initializers_open = false;  // so that it folds nothing with those that are inputs too
  bool runs_onnxruntimes_operators = false;      // those that its optimiser and its dynamic quantisers write
  bool computes_qdq_in_integers = false;
  bool convolves_bytes_into_floats = false;  // so that a result need not be quantised
  bool wants_unsigned_activations = false;
  bool (*was_told_not_to_fuse_qdq)(const Report::Engine&) = [](const Report::Engine&) { return false; };
  void (*keep_from_optimizing)(SessionSettings&) = nullptr;  // so that it computes each node as specified
  void (*keep_from_quantizing)(SessionSettings&) = nullptr;  // the float layers that lie between quantised ones
  std::string_view against_reorders, to_fuse, to_dequantize_once;
  std::span<const Tweak> tweaks;
};

}  // namespace onnxscope
