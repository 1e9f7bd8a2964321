#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "onnxscope/base/unicode.h"
#include "onnxscope/render/render.h"
#include "onnxscope/render/shortening.h"

namespace onnxscope {
namespace {

constexpr int kGap = 2;
constexpr int kComfortableName = 28;
constexpr int kShortestName = 8;

int widest(const std::vector<std::string>& cells) {
  int width = 0;
  for (const std::string& cell : cells) width = std::max(width, text_width(cell));
  return width;
}

class TerminalPage {
 public:
  explicit TerminalPage(const TerminalOptions& options)
      : width_(options.width > 0 ? options.width : INT32_MAX), colour_(options.colour) {}

  std::string write(const Document& document) && {
    for (const Document::Section& section : document.sections) {
      if (section.empty()) continue;
      if (!out_.empty()) out_ += '\n';
      if (!section.heading.empty()) out_ += styled(kBold, printable(section.heading)) + '\n';
      write_lines(section.lines);
      if (!section.rows.empty()) write_table(section);
      for (const std::string& note : section.notes) out_ += styled(kFaint, wrapped(printable(note), 0)) + '\n';
      for (const std::string& line : section.code) out_ += printable(line) + '\n';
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
      const std::string word = shortened(text.substr(0, text.find(' ')), room);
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
              (line.is_command ? "$ " + printable(line.text) : wrapped(printable(line.text), indent)) + '\n';
    }
  }

  // Long names give way first, then the columns that can be spared, then names again, of which those in the first
  // column are spared the longest. A width of 0 drops a column.
  void fit(const std::vector<Document::Column>& columns, std::vector<int>& widths) const {
    const auto narrowed = [&](size_t i, int first_name, int other_names) {
      const bool is_name = columns[i].kind == Document::Column::Kind::kName;
      return is_name ? std::min(widths[i], i == 0 ? first_name : other_names) : widths[i];
    };
    const auto total = [&](int first_name, int other_names) {
      int64_t sum = -kGap;
      for (size_t i = 0; i < widths.size(); ++i) sum += widths[i] > 0 ? kGap + narrowed(i, first_name, other_names) : 0;
      return sum;
    };
    const int comfortable = std::max(kComfortableName, width_ / 5 * 2 + 2);
    while (total(comfortable, kComfortableName) > width_) {
      size_t spare = 0;
      const auto rank = [&](size_t i) { return widths[i] > 0 ? columns[i].expendable : 0; };
      for (size_t i = 0; i < widths.size(); ++i) spare = rank(i) > rank(spare) ? i : spare;
      if (rank(spare) == 0) break;
      widths[spare] = 0;
    }
    int longest = std::min(*std::ranges::max_element(widths), width_);
    const auto first_name = [&] { return longest + (longest - kShortestName) / 4; };
    while (longest > kShortestName && total(first_name(), longest) > width_) --longest;
    for (size_t i = 0; i < widths.size(); ++i) widths[i] = narrowed(i, first_name(), longest);
  }

  void write_table(const Document::Section& table) {
    std::vector<std::vector<std::string>> cells(table.columns.size());  // by column
    std::vector<int> widths;
    for (size_t i = 0; i < cells.size(); ++i) {
      for (const std::vector<std::string>& row : table.rows) cells[i].push_back(printable(row[i]));
      const int width = widest(cells[i]);
      widths.push_back(width == 0 ? 0 : std::max(width, text_width(printable(table.columns[i].title))));
    }
    fit(table.columns, widths);

    std::vector<std::string> lines(table.rows.size() + 1);
    for (size_t i = 0; i < cells.size(); ++i) {
      if (widths[i] == 0) continue;
      std::vector<std::string> column = shortened_apart(cells[i], widths[i]);
      column.insert(column.begin(), shortened(printable(table.columns[i].title), widths[i]));
      const bool is_number = table.columns[i].kind == Document::Column::Kind::kNumber;
      const int width = widest(column);
      for (size_t line = 0; line < lines.size(); ++line) {
        const std::string& cell = column[line];
        const std::string padding(width - text_width(cell), ' ');
        lines[line].append(is_number ? padding : cell).append(is_number ? cell : padding).append(kGap, ' ');
      }
    }
    for (std::string& line : lines) line.erase(line.find_last_not_of(' ') + 1);
    lines[0] = styled(kBold, lines[0]);
    for (const std::string& line : lines) out_ += line + '\n';
  }

  int width_;
  bool colour_;
  std::string out_;
};

}  // namespace

std::string printable(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const auto [bytes, decoded] = first_character(text);
    text.remove_prefix(bytes.size());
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
