#include "onnxscope/engines/onnxruntime/trace/event_fields.h"

#include <simdjson.h>

#include <cmath>
#include <cstring>
#include <utility>

#include "onnxscope/base/numbers.h"

namespace onnxscope {
namespace {

using Json = simdjson::dom::element;

std::string_view text_of(Json value) {
  std::string_view text;
  return value.get(text) == simdjson::SUCCESS ? text : "";
}

// onnxruntime quotes most of its numbers, and programs that save a trace again may add fractions.
std::optional<double> number_of(Json value) {
  double number = 0;
  if (value.get(number) == simdjson::SUCCESS) return number;
  return scan_number<double>(text_of(value)).value;
}

int64_t integer_of(Json value, int64_t otherwise = 0) {
  int64_t integer = 0;
  if (value.get(integer) == simdjson::SUCCESS) return integer;
  if (const auto quoted = scan_number<int64_t>(text_of(value)).value) return *quoted;
  const double number = number_of(value).value_or(NAN);
  return std::abs(number) < 0x1p62 ? static_cast<int64_t>(number) : otherwise;
}

std::optional<Nanoseconds> time_of(Json microseconds) {
  const double number = number_of(microseconds).value_or(NAN);
  if (!(number >= 0 && number < 0x1p51)) return std::nullopt;
  const auto whole = static_cast<int64_t>(number);
  return whole * 1000 + std::llround((number - static_cast<double>(whole)) * 1000);
}

template <class Visit>
void for_each_member(Json value, const Visit& visit) {
  simdjson::dom::object object;
  if (value.get(object) != simdjson::SUCCESS) return;
  for (const auto [key, member] : object) visit(key, member);
}

template <class Visit>
void for_each_item(Json value, const Visit& visit) {
  simdjson::dom::array array;
  if (value.get(array) != simdjson::SUCCESS) return;
  for (const Json item : array) visit(item);
}

// A packed signature is a series of these tags, each followed by an integer: a dimension, or the length of the
// element type's name, which comes next.
enum class Tag : char { kInput, kOutput, kDimension };

void pack(std::string& packed, Tag tag, int64_t value) {
  packed += static_cast<char>(tag);
  packed.append(reinterpret_cast<const char*>(&value), sizeof value);
}

void pack_operands(std::string& packed, Tag side, Json operands) {
  for_each_item(operands, [&](Json operand) {
    for_each_member(operand, [&](std::string_view dtype, Json shape) {
      pack(packed, side, std::ssize(dtype));
      packed += dtype;
      for_each_item(shape, [&](Json dimension) { pack(packed, Tag::kDimension, integer_of(dimension, -1)); });
    });
  });
}

void read_pool(EventFields& fields, Json statistics) {
  for_each_member(statistics, [&](std::string_view part, Json threads) {
    const bool caller = part == "main_thread";
    for_each_member(threads, [&](std::string_view key, Json value) {
      if (!caller) {
        for_each_member(value, [&](std::string_view counter, Json count) {
          if (counter == "num_run") fields.worker_tasks.push_back(integer_of(count));
        });
      } else if (key == "block_size") {
        for_each_item(value, [&](Json /*block*/) { ++fields.pool.loops; });
      } else if (key == "Wait") {
        fields.pool.wait = time_of(value).value_or(0);
      }
    });
  });
}

void read_memory(EventFields& fields, std::string_view key, Json value) {
  Timeline::Memory& memory = fields.memory ? *fields.memory : fields.memory.emplace();
  if (key == "mem_bytes_in_use") memory.in_use = integer_of(value);
  if (key == "mem_in_use_peak") memory.peak = integer_of(value);
  if (key == "mem_arena_held") memory.held = integer_of(value);
}

void read_arguments(EventFields& fields, Json arguments) {
  std::optional<Json> inputs, outputs;
  for_each_member(arguments, [&](std::string_view key, Json value) {
    if (key.starts_with("mem_")) read_memory(fields, key, value);
    if (key == "op_name" || key == "ort_op_name") fields.op_type = text_of(value);
    if (key == "provider") fields.provider = text_of(value);
    if (key == "node_index" || key == "graph_index") fields.node_index = integer_of(value, -1);
    if (key == "input_type_shape") inputs = value;
    if (key == "output_type_shape") outputs = value;
    if (key == "thread_scheduling_stats") read_pool(fields, value);
    if (key == "parent_ort_event_name") fields.inside_parent = true;
    if (key == "parent_name" || key == "ort_event_name") fields.parent_name = text_of(value);
    if (key == "stream") fields.stream = text_of(value);
  });
  if (!inputs || !outputs) return;
  pack(fields.signature, Tag::kDimension, 0);  // so that two empty lists differ from none
  pack_operands(fields.signature, Tag::kInput, *inputs);
  pack_operands(fields.signature, Tag::kOutput, *outputs);
}

}  // namespace

void EventFields::read(const simdjson::dom::object& event) {
  *this = {.worker_tasks = std::move(worker_tasks), .signature = std::move(signature)};
  worker_tasks.clear();
  signature.clear();
  for (const auto [key, value] : event) {
    if (key == "cat") category = text_of(value);
    if (key == "name") name = text_of(value);
    if (key == "tid") thread = integer_of(value);
    if (key == "ts") start = time_of(value);
    if (key == "dur") duration = time_of(value);
    if (key == "args") read_arguments(*this, value);
  }
}

Timeline::Signature unpack_signature(std::string_view packed) {
  Timeline::Signature signature;
  Timeline::Operand* operand = nullptr;
  while (!packed.empty()) {
    const auto tag = static_cast<Tag>(packed[0]);
    int64_t value = 0;
    std::memcpy(&value, packed.data() + 1, sizeof value);
    packed.remove_prefix(1 + sizeof value);
    if (tag != Tag::kDimension) {
      operand = &(tag == Tag::kInput ? signature.inputs : signature.outputs).emplace_back();
      operand->dtype = packed.substr(0, value);
      packed.remove_prefix(value);
    } else if (operand != nullptr) {
      operand->shape.push_back(value);
    }
  }
  return signature;
}

}  // namespace onnxscope
