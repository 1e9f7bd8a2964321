#include "cli/input_options.h"

#include "onnxscope/base/numbers.h"
#include "onnxscope/graph/tensor_file.h"

namespace onnxscope::cli {
namespace {

// A name may hold '=' too, and a file's name after '@' anything.
std::pair<std::string, std::string> split_assignment(const std::string& text, std::string_view example) {
  const size_t file = text.find("=@");
  const size_t at = file != std::string::npos ? file : text.rfind('=');
  require(at != std::string::npos && at > 0, "expected something like {}, not '{}'", example, text);
  return {text.substr(0, at), text.substr(at + 1)};
}

std::string trimmed(const std::string& text) {
  const size_t first = text.find_first_not_of(' ');
  return first == std::string::npos ? "" : text.substr(first, text.find_last_not_of(' ') + 1 - first);
}

// "batch=4,H=8", or "x=1,3, y=2". A name may hold commas and '=' too, so another starts only after a comma that follows
// sizes.
std::vector<std::pair<std::string, std::string>> split_assignments(const std::string& text, std::string_view example) {
  std::vector<std::pair<std::string, std::string>> assignments;
  const auto add = [&](const std::string& one) {
    const auto [name, value] = split_assignment(one, example);
    assignments.emplace_back(trimmed(name), trimmed(value));
  };
  size_t start = 0;
  for (size_t equals = text.find('='); equals != text.rfind('='); equals = text.find('=', equals + 1)) {
    const size_t comma = text.rfind(',', text.find_first_not_of("0123456789xX, []()\xC3\x97", equals + 1));
    if (comma == std::string::npos || comma < equals) continue;
    add(text.substr(start, comma - start));
    start = comma + 1;
  }
  add(text.substr(start));
  return assignments;
}

Shape parse_shape(std::string_view text) {
  Shape shape;
  // The last two bytes are the '×' that tables print.
  for (const std::string_view size : words_between(text, "xX, []()\xC3\x97")) shape.push_back(parse_integer(size));
  return shape;
}

// From how many lists open at each depth: "[[1, 2, 3], [4, 5, 6]]" has one and two, so is 2 by 3.
Shape nested_shape(std::string_view text, int64_t count) {
  Shape opened;
  size_t depth = 0;
  for (const char c : text) {
    if (c == '[' && ++depth > opened.size()) opened.push_back(0);
    if (c == '[') ++opened[depth - 1];
    if (c == ']' && depth > 0) --depth;
  }
  if (opened.empty()) return count == 1 ? Shape{} : Shape{count};
  opened.push_back(count);
  Shape shape;
  for (size_t i = 1; i < opened.size(); ++i) shape.push_back(opened[i] / opened[i - 1]);
  return shape;
}

template <class T>
bool parse_into(std::string_view word, std::vector<T>& numbers) {
  word = word == "true" || word == "True" ? "1" : word == "false" || word == "False" ? "0" : word;
  const std::optional<T> number = parse_number<T>(word);
  numbers.push_back(number.value_or(0));
  return number.has_value();
}

Tensor parse_value(const std::string& text) {
  if (text.starts_with('@')) return load_tensor(text.substr(1));
  std::vector<int64_t> integers;
  std::vector<double> reals;
  bool whole = true;
  for (const std::string_view word : words_between(text, ", []")) {
    whole = parse_into(word, integers) && whole;
    if (parse_into(word, reals)) continue;
    Tensor sentence(DataType::kString, {});
    *sentence.mutable_data<std::string>() = text;
    return sentence;
  }
  const Shape shape = nested_shape(text, std::ssize(reals));
  return whole ? Tensor::from_ints(integers, shape) : Tensor::from_doubles(reals, shape, DataType::kFloat64);
}

}  // namespace

void add_input_options(Command& command, InputOptions& inputs) {
  const auto take_dim = [&](const std::string& text) {
    for (const auto& [name, size] : split_assignments(text, "batch=4")) inputs.dims[name] = parse_integer(size);
  };
  const auto take_shape = [&](const std::string& text) {
    for (const auto& [name, shape] : split_assignments(text, "images=1x3x224x224"))
      inputs.shapes[name] = parse_shape(shape);
  };
  const auto take_value = [&](const std::string& text) {
    const auto [name, value] = split_assignment(text, "sr=16000 or ids=@ids.npy");
    inputs.values[name] = parse_value(value);
  };
  command.options.insert(command.options.end(),
                         {{"--dim", "NAME=SIZE", "Bind named dimensions: batch=4,seq=128", take_dim, true},
                          {"--shape", "INPUT=1x3x224x224", "Give an input's shape", take_shape, true},
                          reading({"--value", "INPUT=VALUE", "Give an input's contents: numbers, @FILE.npy or @FILE.pb",
                                   take_value, true})});
}

void add_data_option(Command& command, std::optional<InputSample>& data) {
  command.options.push_back(
      reading({"--data", "PATH", "Real inputs: an .npz file, or the first in a folder of them or of test_data_set_N",
               [&](const std::string& text) { data = load_samples(text, 1).front(); }}));
}

}  // namespace onnxscope::cli
