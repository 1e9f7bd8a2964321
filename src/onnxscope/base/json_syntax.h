#pragma once

#include <string_view>

namespace simdjson::dom {
class element;
class parser;
}  // namespace simdjson::dom

namespace onnxscope {

// Throws, with the line and column, at the first place where `text` is not JSON. simdjson tells only that there is one.
void check_json_syntax(std::string_view text);

// Parses `text`, or throws as above. The result lives in `parser`.
simdjson::dom::element parse_json(simdjson::dom::parser& parser, std::string_view text);

}  // namespace onnxscope
