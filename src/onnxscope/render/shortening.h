#pragma once

#include <string>
#include <string_view>
#include <vector>

// Fitting text into a terminal's columns.
//
// A column's names are shortened together, because what matters in one depends on the others. A place in a name is
// "telling" where another name, the same until there, goes on differently. Whole levels of a path go first, the most
// common before the rest: those without such a place, and those that the next level implies. Then the path loses its
// end, and then the longest words lose letters, but never a telling one.
namespace onnxscope {

int text_width(std::string_view text);

// With its middle left out.
std::string shortened(std::string_view text, int width);

std::vector<std::string> shortened_apart(const std::vector<std::string>& names, int width);

}  // namespace onnxscope
