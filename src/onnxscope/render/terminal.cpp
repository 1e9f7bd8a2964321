#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "onnxscope/base/unicode.h"
#include "onnxscope/render/render.h"

namespace onnxscope {
namespace {

constexpr int kGap = 2;
constexpr int kComfortableName = 28;
constexpr int kShortestName = 8;

std::vector<Character> characters_of(std::string_view text) {
  std::vector<Character> characters;
  while (!text.empty()) text.remove_prefix(characters.emplace_back(first_character(text)).bytes.size());
  return characters;
}

int text_width(std::string_view text) {
  int width = 0;
  for (const Character& character : characters_of(text)) width += width_of(character);
  return width;
}

// A name's end tells most, so two thirds of what stays is from there.
std::string shortened(const std::string& text, int width) {
  if (text_width(text) <= width) return text;
  const std::vector<Character> characters = characters_of(text);
  std::string head;
  std::string tail;
  int used = 1;
  for (auto character = characters.begin(); used + width_of(*character) <= width / 3; used += width_of(*character++)) {
    head += character->bytes;
  }
  for (auto character = characters.rbegin(); used + width_of(*character) <= width; used += width_of(*character++)) {
    tail.insert(0, character->bytes);
  }
  return head + "…" + tail;
}

class TerminalPage {
 public:
  explicit TerminalPage(const TerminalOptions& options)
      : width_(options.width > 0 ? options.width : INT32_MAX), colour_(options.colour) {}

  std::string write(const Document& document) && {
    for (const Document::Section& section : document.sections) {
      if (section.lines.empty() && section.rows.empty() && section.notes.empty()) continue;
      if (!out_.empty()) out_ += '\n';
      if (!section.heading.empty()) out_ += styled(kBold, printable(section.heading)) + '\n';
      write_lines(section.lines);
      if (!section.rows.empty()) write_table(section);
      for (const std::string& note : section.notes) out_ += styled(kFaint, wrapped(printable(note), 0)) + '\n';
    }
    return std::move(out_);
  }

 private:
  static constexpr int kBold = 1;
  static constexpr int kFaint = 2;

  std::string styled(int style, const std::string& text) const {
    return colour_ ? fmt::format("\x1b[{}m{}\x1b[0m", style, text) : text;
  }

  std::string wrapped(std::string_view text, int indent) const {
    const int room = std::max(width_ - indent, kShortestName);
    std::string lines;
    for (int used = 0; !text.empty();) {
      const std::string word = shortened(std::string(text.substr(0, text.find(' '))), room);
      text.remove_prefix(std::min(text.find(' '), text.size() - 1) + 1);
      const bool fits = text_width(word) < room - used;
      if (used > 0) lines += fits ? " " : "\n" + std::string(indent, ' ');
      used = (used > 0 && fits ? used + 1 : 0) + text_width(word);
      lines += word;
    }
    return lines;
  }

  void write_lines(const std::vector<Document::Line>& lines) {
    int indent = 0;
    for (const Document::Line& line : lines) indent = std::max(indent, text_width(printable(line.label)) + kGap);
    for (const Document::Line& line : lines) {
      const std::string label = printable(line.label);
      out_ += styled(kBold, label) + std::string(indent - text_width(label), ' ') +
              wrapped(printable(line.text), indent) + '\n';
    }
  }

  // Long names give way first, then the columns that can be spared, then names again. A width of 0 drops a column.
  void fit(const std::vector<Document::Column>& columns, std::vector<int>& widths) const {
    const auto is_name = [&](size_t i) { return columns[i].kind == Document::Column::Kind::kName; };
    const auto total = [&](int longest_name) {
      int64_t sum = -kGap;
      for (size_t i = 0; i < widths.size(); ++i) {
        if (widths[i] > 0) sum += kGap + (is_name(i) ? std::min(widths[i], longest_name) : widths[i]);
      }
      return sum;
    };
    while (total(std::max(kComfortableName, width_ / 5 * 2 + 2)) > width_) {
      size_t spare = 0;
      const auto rank = [&](size_t i) { return widths[i] > 0 ? columns[i].expendable : 0; };
      for (size_t i = 0; i < widths.size(); ++i) spare = rank(i) > rank(spare) ? i : spare;
      if (rank(spare) == 0) break;
      widths[spare] = 0;
    }
    int longest = std::min(*std::ranges::max_element(widths), width_);
    while (longest > kShortestName && total(longest) > width_) --longest;
    for (size_t i = 0; i < widths.size(); ++i) widths[i] = is_name(i) ? std::min(widths[i], longest) : widths[i];
  }

  void write_table(const Document::Section& table) {
    std::vector<std::string> titles;
    std::vector<int> widths;
    for (const Document::Column& column : table.columns) {
      int width = 0;
      for (const std::vector<std::string>& row : table.rows)
        width = std::max(width, text_width(printable(row[widths.size()])));
      titles.push_back(column.title);
      widths.push_back(width == 0 ? 0 : std::max(width, text_width(printable(column.title))));
    }
    fit(table.columns, widths);
    const auto line_of = [&](const std::vector<std::string>& cells) {
      std::string line;
      for (size_t i = 0; i < widths.size(); ++i) {
        if (widths[i] == 0) continue;
        const std::string cell = shortened(printable(cells[i]), widths[i]);
        const std::string padding(widths[i] - text_width(cell), ' ');
        const bool is_number = table.columns[i].kind == Document::Column::Kind::kNumber;
        line.append(is_number ? padding : cell).append(is_number ? cell : padding).append(kGap, ' ');
      }
      return line.erase(line.find_last_not_of(' ') + 1);
    };
    out_ += styled(kBold, line_of(titles)) + '\n';
    for (const std::vector<std::string>& row : table.rows) out_ += line_of(row) + '\n';
  }

  int width_;
  bool colour_;
  std::string out_;
};

}  // namespace

std::string printable(std::string_view text) {
  std::string shown;
  for (const auto& [bytes, decoded] : characters_of(text)) {
    const char32_t code = decoded.value_or(0);
    const bool reorders = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    if (reorders || (code >= 0x80 && code < 0xa0)) {
      shown += fmt::format("\\u{:04x}", static_cast<uint32_t>(code));
    } else if (code < 0x20 || code == 0x7f) {
      shown += code == '\n' ? "\\n" : fmt::format("\\x{:02x}", static_cast<unsigned char>(bytes[0]));
    } else {
      shown += bytes;
    }
  }
  return shown;
}

std::string render_terminal(const Report& report, const ViewOptions& view, const TerminalOptions& terminal) {
  return TerminalPage(terminal).write(document_of(report, view));
}

}  // namespace onnxscope
