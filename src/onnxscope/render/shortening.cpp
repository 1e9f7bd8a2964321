#include "onnxscope/render/shortening.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <utility>

#include "onnxscope/base/unicode.h"

namespace onnxscope {
namespace {

constexpr size_t kLongestAnalysedName = 1024;
constexpr int kShortestWordInPath = 1, kShortestWord = 6;
constexpr size_t kShortestLastLevel = 7;

using Marks = std::vector<bool>;  // for each byte of a name

bool is_digit_byte(char c) { return c >= '0' && c <= '9'; }

// In sorted order, a name parts from all that came before at the running minima of its neighbours' common lengths.
void mark_partings(auto&& sorted_names) {
  std::vector<size_t> partings;
  std::string_view previous;
  for (auto& [name, telling] : sorted_names) {
    const size_t same = std::ranges::mismatch(name, previous).in1 - name.begin();
    while (!partings.empty() && partings.back() >= same) partings.pop_back();
    if (!previous.empty()) partings.push_back(same);
    telling.resize(name.size());
    for (const size_t place : partings) telling[std::min(place, name.size() - 1)] = true;
    previous = name;
  }
}

// Each with the separator in front of it. A list's item stays whole: "/layer.3". Words after a path, such as " and 2
// more", are no part of it.
std::vector<std::string_view> levels_of(std::string_view name) {
  const char separator = name.find('/') == std::string_view::npos ? '.' : '/';
  name = name.substr(0, name.find(' ', name.rfind('/')));
  std::vector<std::string_view> levels;
  for (size_t begin = 0, end = 1; end <= name.size(); ++end) {
    const bool parts = end + 1 < name.size() && name[end] == separator &&
                       (separator == '/' || (!is_digit_byte(name[end + 1]) && name[end + 1] != '.'));
    if (!parts && end < name.size()) continue;
    levels.push_back(name.substr(begin, end - begin));
    begin = end;
  }
  return levels;
}

struct LevelUse {
  int count = 0;
  std::string_view outer;
  bool has_one_outer = true;  // so that it tells which that is
};

using LevelUses = std::map<std::string_view, LevelUse>;

void count_levels(std::string_view name, LevelUses& uses) {
  std::string_view outer;
  for (const std::string_view level : levels_of(name)) {
    LevelUse& use = uses.try_emplace(level, LevelUse{.outer = outer}).first->second;
    ++use.count;
    use.has_one_outer = use.has_one_outer && use.outer == outer;
    outer = level;
  }
}

class Abbreviation {
 public:
  Abbreviation(std::string_view name, Marks telling, int width)
      : name_(name), levels_(levels_of(name)), telling_(std::move(telling)), kept_(name.size(), true), width_(width) {}

  bool fits() const { return text_width(text()) <= width_; }

  void drop_levels(const LevelUses& uses) {
    std::vector<std::string_view> levels;
    const std::string_view last = levels_.back();
    if (levels_.size() > 1 && uses.at(last).count > 1 && !is_telling(last)) levels.push_back(last);
    for (size_t i = 0; i + 1 < levels_.size(); ++i) {
      const std::string_view inner = levels_[i + 1];
      const bool is_implied = is_telling(inner) && uses.at(inner).has_one_outer && !is_numbered(levels_[i]);
      if (is_implied || !is_telling(levels_[i])) levels.push_back(levels_[i]);
    }
    std::ranges::stable_sort(
        levels, {}, [&](std::string_view level) { return std::pair(-uses.at(level).count, is_numbered(level)); });
    if (levels.size() == levels_.size()) levels.pop_back();
    for (const std::string_view level : levels) {
      if (fits()) return;
      const size_t separator = level.data() == name_.data() ? 0 : 1;
      // Its separator stays, unless it would stand between two gaps.
      const size_t begin = place_of(level), end = begin + level.size();
      const size_t first = separator == 1 && kept_[begin - 1] ? begin + 1 : begin;
      const size_t past = end + 1 < name_.size() && !kept_[end + 1] ? end + 1 : end;
      std::fill_n(kept_.begin() + static_cast<ptrdiff_t>(first), past - first, false);
    }
  }

  // That of a path names an operator or a tensor, which tells less than the modules do.
  void trim_last_level() {
    const size_t begin = place_of(levels_.back());
    size_t end = begin + levels_.back().size();
    const auto may_go = [&](size_t at) { return !telling_[at] && (is_in_word(name_[at]) || is_digit_byte(name_[at])); };
    while (levels_.size() > 1 && end > begin + kShortestLastLevel && may_go(end - 1) && !fits()) kept_[--end] = false;
  }

  void trim_words() {
    const Marks whole = kept_;
    const int shortest = levels_.size() > 1 ? kShortestWordInPath : kShortestWord;
    for (int longest = width_; longest >= shortest && !fits(); --longest) {
      for (size_t begin = 0, end = 0; begin < name_.size(); begin = std::max(end, begin + 1)) {
        for (end = begin; end < name_.size() && whole[end] && is_in_word(name_[end]);) ++end;
        if (std::cmp_greater(end - begin, longest + 1) && !fits()) trim_word(begin, end, longest);
      }
    }
  }

  std::string text() const {
    std::string shown;
    for (size_t at = 0; at < name_.size(); ++at) {
      if (kept_[at]) {
        shown += name_[at];
      } else if (at == 0 || kept_[at - 1]) {
        shown += "…";
      }
    }
    return shown;
  }

 private:
  static bool is_in_word(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; }

  size_t place_of(std::string_view level) const { return level.data() - name_.data(); }

  static bool is_numbered(std::string_view level) { return std::ranges::any_of(level, is_digit_byte); }

  bool is_telling(std::string_view level) const {
    const size_t begin = place_of(level);
    return std::ranges::any_of(std::views::iota(begin, begin + level.size()), [&](size_t at) { return telling_[at]; });
  }

  // Keeps the letters nearest after the word's start, or after a telling place.
  void trim_word(size_t begin, size_t end, int letters) {
    std::vector<std::pair<size_t, size_t>> by_distance;
    for (size_t at = begin, start = begin; at < end; ++at) {
      if (telling_[at]) start = at;
      by_distance.emplace_back(at - start, at);
    }
    std::ranges::sort(by_distance);
    for (const auto& [distance, at] : by_distance) kept_[at] = letters-- > 0 || telling_[at];
  }

  std::string_view name_;
  std::vector<std::string_view> levels_;
  Marks telling_, kept_;
  int width_;
};

}  // namespace

int text_width(std::string_view text) {
  int width = 0;
  while (!text.empty()) {
    const Character character = first_character(text);
    width += width_of(character);
    text.remove_prefix(character.bytes.size());
  }
  return width;
}

// A name's end tells most, so two thirds of what stays is from there.
std::string shortened(std::string_view text, int width) {
  if (text_width(text) <= width) return std::string(text);
  std::vector<Character> characters;
  while (!text.empty()) text.remove_prefix(characters.emplace_back(first_character(text)).bytes.size());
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

std::vector<std::string> shortened_apart(const std::vector<std::string>& names, int width) {
  if (std::ranges::all_of(names, [&](const std::string& name) { return text_width(name) <= width; })) return names;
  std::map<std::string_view, Marks> telling;
  LevelUses uses;
  for (const std::string& name : names) {
    if (name.empty() || name.size() > kLongestAnalysedName || !telling.try_emplace(name).second) continue;
    count_levels(name, uses);
  }
  mark_partings(telling);
  mark_partings(std::views::reverse(telling));

  std::vector<std::string> cells;
  cells.reserve(names.size());
  for (const std::string& name : names) {
    if (text_width(name) <= width || !telling.contains(name)) {
      cells.push_back(shortened(name, width));
      continue;
    }
    Abbreviation abbreviation(name, telling[name], width);
    abbreviation.drop_levels(uses);
    abbreviation.trim_last_level();
    const std::string with_whole_words = abbreviation.text();
    abbreviation.trim_words();
    cells.push_back(abbreviation.fits() ? abbreviation.text() : shortened(with_whole_words, width));
  }
  return cells;
}

}  // namespace onnxscope
