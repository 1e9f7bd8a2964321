#include "onnxscope/report/folded_values.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <tuple>

#include "onnxscope/base/numbers.h"
#include "onnxscope/report/labels.h"

namespace onnxscope {
namespace {

constexpr size_t kShortestSeries = 4;
constexpr size_t kLongestFoldedName = 256;

struct Series {
  Report::Value value;
  std::vector<size_t> members;  // positions, the first in front
};

// The runs of digits, or of letters, outside braces.
std::vector<std::string_view> runs_in(std::string_view name, bool of_digits) {
  const auto belongs = [&](unsigned char c) { return (of_digits ? std::isdigit(c) : std::isalpha(c)) != 0; };
  std::vector<std::string_view> runs;
  for (size_t at = 0; at < name.size() && name.size() <= kLongestFoldedName;) {
    const size_t length = std::ranges::find_if_not(name.substr(at), belongs) - name.substr(at).begin();
    if (length > 0) runs.push_back(name.substr(at, length));
    at = name[at] == '{' ? name.find('}', at) : at + std::max<size_t>(length, 1);
  }
  return runs;
}

bool follows(std::string_view number, std::string_view previous) {
  const std::optional<int32_t> before = parse_number<int32_t>(previous);
  return before && previous == std::to_string(*before) && number == std::to_string(int64_t{*before} + 1);
}

// "{0..29}", "{key,value}" or "{{0..3},7}".
std::string in_braces(std::vector<std::string_view> words, bool are_numbers) {
  if (are_numbers) std::ranges::sort(words, {}, [](std::string_view word) { return std::pair(word.size(), word); });
  std::vector<std::string> parts;
  for (size_t first = 0, end = 1; first < words.size(); first = end++) {
    while (end < words.size() && follows(words[end], words[end - 1])) ++end;
    if (end - first < 3) end = first + 1;
    parts.push_back(end - first == 1 ? std::string(words[first])
                                     : fmt::format("{{{}..{}}}", words[first], words[end - 1]));
  }
  return parts.size() == 1 ? parts[0] : fmt::format("{{{}}}", fmt::join(parts, ","));
}

// Joins those whose names differ in one number, or the series whose names differ in one word. Each goes where it has
// the most company.
std::vector<Series> fold_once(const std::vector<Series>& rows, bool by_number) {
  using Pattern = std::tuple<std::string_view, std::string_view, std::string>;  // before the run, after it, the type
  const auto pattern_of = [](const Report::Value& value, std::string_view run) {
    const std::string_view name = value.name;
    const size_t at = run.data() - name.data();
    return Pattern(name.substr(0, at), name.substr(at + run.size()),
                   fmt::format("{} {} {}", value.dtype, shape_text(value.shape), shape_text(value.shape_formula)));
  };
  const auto runs_of = [&](const Series& row) {
    return by_number || row.members.size() > 1 ? runs_in(row.value.name, by_number) : std::vector<std::string_view>();
  };
  std::map<Pattern, size_t> company;
  for (const Series& row : rows) {
    for (const std::string_view run : runs_of(row)) ++company[pattern_of(row.value, run)];
  }

  std::vector<Series> folded;
  std::map<Pattern, std::pair<size_t, std::vector<std::string_view>>> joined;  // its place in `folded`, and its runs
  for (const Series& row : rows) {
    const std::vector<std::string_view> runs = runs_of(row);
    if (runs.empty()) {
      folded.push_back(row);
      continue;
    }
    const std::string_view run =
        std::ranges::max(runs, {}, [&](std::string_view each) { return company[pattern_of(row.value, each)]; });
    auto& [place, words] = joined[pattern_of(row.value, run)];
    if (words.empty()) {
      place = folded.size();
      folded.push_back({row.value});
    }
    words.push_back(run);
    folded[place].members.insert(folded[place].members.end(), row.members.begin(), row.members.end());
  }
  for (const auto& [pattern, series] : joined) {
    folded[series.first].value.name =
        fmt::format("{}{}{}", std::get<0>(pattern), in_braces(series.second, by_number), std::get<1>(pattern));
  }
  return folded;
}

}  // namespace

std::vector<Report::Value> folded_values(const std::vector<Report::Value>& values) {
  std::vector<Series> rows;
  rows.reserve(values.size());
  for (const Report::Value& value : values) rows.push_back({value, {rows.size()}});
  std::map<size_t, Report::Value> in_order;
  for (Series& series : fold_once(fold_once(rows, true), false)) {
    if (series.members.size() >= kShortestSeries) {
      in_order.emplace(series.members[0], std::move(series.value));
    } else {
      for (const size_t position : series.members) in_order.emplace(position, values[position]);
    }
  }
  std::vector<Report::Value> folded;
  folded.reserve(in_order.size());
  for (auto& [position, value] : in_order) folded.push_back(std::move(value));
  return folded;
}

}  // namespace onnxscope
