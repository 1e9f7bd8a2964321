#include "onnxscope/format/text_forms.h"

#include "onnxscope/format/debug_text.h"
#include "onnxscope/format/json_form.h"
#include "onnxscope/format/text_parser.h"
#include "onnxscope/format/text_printer.h"
#include "onnxscope/format/textproto_parser.h"

namespace onnxscope {

void parse_text_form(ModelFormat format, std::string_view text, Message& empty) {
  if (format == ModelFormat::kJson) return parse_json_form(text, empty);
  if (format == ModelFormat::kTextproto) return parse_textproto(text, empty);
  parse_text(text, empty);
}

std::string to_text_form(ModelFormat format, const Message& message) {
  if (format == ModelFormat::kJson) return to_json_form(message);
  return format == ModelFormat::kTextproto ? debug_text(message) : to_text(message);
}

}  // namespace onnxscope
