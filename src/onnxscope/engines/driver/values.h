#pragma once

#include <simdjson.h>

#include "onnxscope/base/error.h"
#include "onnxscope/base/file.h"
#include "onnxscope/base/json_writer.h"
#include "onnxscope/runtime/session.h"

namespace onnxscope {

// Part of a driver's answer. Throws where it is something else.
template <class T, class Json>
T answer_as(const Json& json) {
  T value{};
  if (json.get(value) != simdjson::SUCCESS)
    fail(ErrorKind::kEngine, "the engine's answer is not of the form that was asked for");
  return value;
}

// Values cross to a driver and back as JSON, which names a file in `folder` for each tensor of numbers. Whoever reads
// that file removes it. Sets of values that travel together need a `label` each.
void send_values(JsonWriter& json, const NamedValues& values, const Path& folder, std::string_view label = "input");
Datum receive_value(simdjson::dom::element described, const Path& folder);

}  // namespace onnxscope
