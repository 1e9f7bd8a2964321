#include "onnxscope/base/json_writer.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "onnxscope/base/unicode.h"

namespace onnxscope {

JsonWriter& JsonWriter::key(std::string_view name) {
  separate(depth_ == 1 || layout_ != Layout::kCompact);
  append_json_string(out_, name);
  out_ += ": ";
  after_key_ = true;
  return *this;
}

void JsonWriter::object(FunctionRef<void()> write_members) {
  separate(depth_ == 2 || layout_ != Layout::kCompact);
  enclose('{', write_members, '}');
}

void JsonWriter::list(FunctionRef<void()> write_items) {
  separate();
  enclose('[', write_items, ']');
}

void JsonWriter::value(std::nullopt_t) {
  separate();
  out_ += "null";
}

void JsonWriter::value(std::string_view text) {
  separate();
  append_json_string(out_, text);
}

void JsonWriter::value(bool flag) {
  separate();
  out_ += flag ? "true" : "false";
}

void JsonWriter::value(int64_t number) {
  separate();
  out_ += fmt::format_int(number).c_str();
}

void JsonWriter::value(double number) {
  separate();
  out_ += std::isfinite(number) ? fmt::to_string(number) : "null";
}

void JsonWriter::separate(bool on_new_line) {
  if (std::exchange(after_key_, false)) return;
  const bool first = out_.back() == '{' || out_.back() == '[';
  if (!first) out_ += ',';
  if (on_new_line) out_ += '\n';
  out_.append(on_new_line ? depth_ : first ? 0 : 1, ' ');
}

void JsonWriter::enclose(char opening, FunctionRef<void()> write, char closing) {
  out_ += opening;
  ++depth_;
  write();
  --depth_;
  out_ += closing;
}

void append_json_string(std::string& out, std::string_view text) {
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
  out += '"';
  while (true) {
    const size_t plain = std::ranges::find_if_not(text, is_plain) - text.begin();
    out += text.substr(0, plain);
    if (plain == text.size()) break;
    const auto [bytes, code] = first_character(text.substr(plain));
    if (!code || code < U' ') {
      out += fmt::format("\\u{:04x}", static_cast<uint8_t>(bytes[0]));
    } else {
      out.append(code == U'"' || code == U'\\' ? "\\" : "").append(bytes);
    }
    text.remove_prefix(plain + bytes.size());
  }
  out += '"';
}

}  // namespace onnxscope
