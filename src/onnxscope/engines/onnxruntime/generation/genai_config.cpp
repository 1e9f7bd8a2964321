#include "onnxscope/engines/onnxruntime/generation/genai_config.h"

#include <simdjson.h>

#include <system_error>
#include <utility>

#include "onnxscope/base/encoding.h"

namespace onnxscope {
namespace {

GenaiConfig parse_genai_config(std::string_view json) {
  simdjson::dom::parser parser;
  simdjson::dom::element root;
  require(parser.parse(json.data(), json.size()).get(root) == simdjson::SUCCESS, "it is not JSON");
  const auto text_at = [&](const std::string& pointer) {
    std::string_view text;
    return root.at_pointer("/model/decoder/" + pointer).get(text) == simdjson::SUCCESS ? std::string(text) : "";
  };
  GenaiConfig config{.filename = text_at("filename"), .hints = {.logits = text_at("outputs/logits")}};
  if (int64_t length = 0; root.at_pointer("/model/context_length").get(length) == simdjson::SUCCESS && length > 1)
    config.context_length = length;
  using enum InputRole;
  for (const auto& [key, role] : {std::pair("input_ids", kTokens),
                                  {"inputs_embeds", kEmbeddings},
                                  {"attention_mask", kMask},
                                  {"position_ids", kPositions},
                                  {"past_sequence_length", kPastLength},
                                  {"total_sequence_length", kTotalLength}}) {
    if (const std::string name = text_at(std::string("inputs/") + key); !name.empty()) config.hints.roles[name] = role;
  }
  return config;
}

}  // namespace

GenaiConfig read_genai_config(const Path& folder) {
  const Path path = folder / "genai_config.json";
  if (std::error_code missing; !is_regular_file(path, missing)) return {};
  try {
    return parse_genai_config(as_utf8(map_file(path)).text());
  } catch (const Error& error) {
    return {.warning = Warning{"unread-config", fmt::format("{} is left aside: {}", path.native(), error.cause())}};
  }
}

}  // namespace onnxscope
