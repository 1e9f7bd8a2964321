#pragma once

#include <optional>
#include <string>
#include <vector>

#include "onnxscope/report/report.h"

namespace onnxscope {

// A report laid out for reading, in no particular markup. Its text is plain: renderers escape all of it.
struct Document {
  struct Line {
    std::string label, text;
    bool is_command = false;  // to be copied, so it is neither wrapped nor shortened
  };

  struct Column {
    enum class Kind { kNumber, kText, kName };  // a name is shortened in the middle, so that the table fits

    std::string title;
    Kind kind = Kind::kNumber;
    int expendable = 0;  // where the table is too wide, the highest goes first; 0 never does
  };

  // A heading, then whichever of the rest it has.
  struct Section {
    std::string heading;
    std::vector<Line> lines;
    std::vector<Column> columns;
    std::vector<std::vector<std::string>> rows;
    std::vector<std::string> notes;
    std::vector<std::string> code;  // lines, which stay as they are

    bool empty() const { return lines.empty() && rows.empty() && notes.empty() && code.empty(); }
  };

  std::vector<Section> sections;
};

struct ViewOptions {
  std::optional<size_t> top;  // rows of a table; 0 means all
  bool symbolic = false;      // formulas in place of numbers
};

// Warnings are left to the caller, who knows where they belong.
Document document_of(const Report& report, const ViewOptions& options = {});

}  // namespace onnxscope
