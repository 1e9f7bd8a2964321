#include <algorithm>
#include <map>
#include <string>

#include "onnxscope/kernels/convert.h"
#include "onnxscope/kernels/families.h"
#include "onnxscope/kernels/strided.h"

namespace onnxscope {
namespace {

using Words = std::vector<std::string>;

std::span<const std::string> strings_in(const Tensor& tensor) {
  return {tensor.data<std::string>(), static_cast<size_t>(tensor.size())};
}

// Without a delimiter, any run of spaces is one, and those at either end are dropped.
Words split_words(std::string_view text, std::string_view delimiter, int64_t most_splits) {
  constexpr std::string_view kSpaces = " \t\n\r\f\v";
  Words words;
  for (;;) {
    if (delimiter.empty()) {
      text.remove_prefix(std::min(text.find_first_not_of(kSpaces), text.size()));
      if (text.empty()) return words;
    }
    size_t end = delimiter.empty() ? text.find_first_of(kSpaces) : text.find(delimiter);
    if (std::ssize(words) == most_splits) end = std::string_view::npos;
    words.emplace_back(text.substr(0, end));
    if (end == std::string_view::npos) return words;
    text.remove_prefix(end + delimiter.size());
  }
}

Kernel make_string_split(KernelSetup& setup) {
  setup.require_type(0, {DataType::kString});
  const std::string delimiter(setup.attributes().text("delimiter", ""));
  return [delimiter, most_splits = setup.attributes().integer("maxsplit", -1)](KernelCall& call) {
    std::vector<Words> rows;
    Shape counts;
    for (const std::string& text : strings_in(call.input(0))) {
      counts.push_back(std::ssize(rows.emplace_back(split_words(text, delimiter, most_splits))));
    }
    Shape shape = call.input(0).shape();
    call.set_output(1, Tensor::from_ints(counts, shape));
    shape.push_back(counts.empty() ? 0 : std::ranges::max(counts));
    Tensor y(DataType::kString, shape);
    for (size_t i = 0; i < rows.size(); ++i)
      std::ranges::move(rows[i], y.mutable_data<std::string>() + i * shape.back());
    call.set_output(0, std::move(y));
  };
}

std::string with_case(std::string text, bool upper) {
  for (char& letter : text) {
    if ((letter & 0x80) != 0) unsupported("only the case of ASCII text can be changed");
    if (letter >= (upper ? 'a' : 'A') && letter <= (upper ? 'z' : 'Z')) letter ^= 'a' - 'A';
  }
  return text;
}

Kernel make_string_normalizer(KernelSetup& setup) {
  enum Change { kNone, kLower, kUpper };
  setup.require_type(0, {DataType::kString});
  const Attributes& attributes = setup.attributes();
  attributes.ignore({"locale"});
  const int change = attributes.choice("case_change_action", {"NONE", "LOWER", "UPPER"});
  Words stopwords = attributes.texts("stopwords");
  const bool exact = attributes.flag("is_case_sensitive") || stopwords.empty();
  for (std::string& word : stopwords) word = exact ? word : with_case(word, false);
  return [=](KernelCall& call) {
    Words words;
    for (const std::string& word : strings_in(call.input(0))) {
      if (std::ranges::find(stopwords, exact ? word : with_case(word, false)) != stopwords.end()) continue;
      words.push_back(change == kNone ? word : with_case(word, change == kUpper));
    }
    Shape shape = call.input(0).shape();
    shape.back() = std::max<int64_t>(std::ssize(words), 1);
    Tensor y(DataType::kString, std::move(shape));
    std::ranges::move(words, y.mutable_data<std::string>());
    call.set_output(0, std::move(y));
  };
}

// Integer tokens are compared as text too.
class NgramCounter {
 public:
  explicit NgramCounter(const Attributes& attributes)
      : shortest_(attributes.integer("min_gram_length")),
        longest_(attributes.integer("max_gram_length")),
        most_skipped_(attributes.integer("max_skip_count")) {
    require(shortest_ > 0 && most_skipped_ >= 0, "min_gram_length must be positive, and max_skip_count not negative");
    Words pool = attributes.texts("pool_strings");
    for (const int64_t token : attributes.integers("pool_int64s")) pool.push_back(std::to_string(token));
    Shape starts = attributes.integers("ngram_counts");
    starts.push_back(std::ssize(pool));
    require(starts.front() >= 0 && std::ranges::is_sorted(starts), "ngram_counts does not divide up the pool");
    const Shape& columns = attributes.integers("ngram_indexes");
    auto column = columns.begin();
    for (int64_t length = 1; length < std::ssize(starts); ++length) {
      for (int64_t first = starts[length - 1]; first + length <= starts[length]; first += length) {
        require(column != columns.end(), "the pool has more n-grams than ngram_indexes");
        column_of_[{pool.begin() + first, pool.begin() + first + length}] = *column++;
      }
    }
    longest_ = std::min<int64_t>(longest_, std::ssize(starts) - 1);
  }

  void count(std::span<const std::string> tokens, float* counts) const {
    for (int64_t step = 1; step - 1 <= most_skipped_ && step <= std::ssize(tokens); ++step) {
      for (int64_t first = 0; first < std::ssize(tokens); ++first) {
        Words gram;
        for (int64_t i = first; i < std::ssize(tokens) && std::ssize(gram) < longest_; i += step) {
          gram.push_back(tokens[i]);
          if (std::ssize(gram) < shortest_ || (gram.size() == 1 && step > 1)) continue;
          if (const auto found = column_of_.find(gram); found != column_of_.end()) ++counts[found->second];
        }
      }
    }
  }

 private:
  int64_t shortest_, longest_, most_skipped_;
  std::map<Words, int64_t> column_of_;
};

Kernel make_tf_idf(KernelSetup& setup) {
  enum Mode { kCounts, kPresence, kWeightedCounts };
  setup.require_type(0, {DataType::kString, DataType::kInt32, DataType::kInt64});
  const Attributes& attributes = setup.attributes();
  const int mode = attributes.choice("mode", {"TF", "IDF", "TFIDF"});
  return [mode, counter = NgramCounter(attributes), weights = attributes.reals("weights")](KernelCall& call) {
    const Tensor tokens = convert(call.input(0), DataType::kString);
    Tensor& y = call.output(0);
    const int64_t width = y.dim(-1);
    require(weights.empty() || std::ssize(weights) >= width, "there are {} weights for {} columns", weights.size(),
            width);
    fill_zero(y);
    for (int64_t row = 0; row < y.size() / width; ++row) {
      float* counts = y.mutable_data<float>() + row * width;
      counter.count(strings_in(tokens).subspan(row * tokens.dim(-1), tokens.dim(-1)), counts);
      for (int64_t i = 0; mode != kCounts && i < width; ++i) {
        counts[i] = (mode == kPresence ? std::min(counts[i], 1.0F) : counts[i]) * (weights.empty() ? 1 : weights[i]);
      }
    }
  };
}

}  // namespace

void add_text_kernels(KernelTable& table) {
  table.add({kOnnx, "StringSplit", make_string_split});
  table.add({kOnnx, "StringNormalizer", make_string_normalizer});
  table.add({kOnnx, "TfIdfVectorizer", make_tf_idf});
}

}  // namespace onnxscope
