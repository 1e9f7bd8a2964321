#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

// A command is plain data, so that only main.cpp has to compile the argument parser.
namespace onnxscope::cli {

enum ExitStatus { kDone = 0, kThresholdCrossed = 1, kBadInput = 2, kEngineFailed = 3, kInterrupted = 130 };

// What becomes of the path that an option gives. Before any work, each output is checked, and held against the inputs.
enum class FileUse { kNone, kRead, kWritten };

struct Option {
  std::string names;  // "--dim", "-o,--output", or "MODEL" for a positional argument, which is required
  std::string value;  // its placeholder in the help; empty for a flag
  std::string help;
  std::function<void(const std::string& text)> take;  // called for each occurrence; throws for a bad one
  bool repeatable = false;
  FileUse file = FileUse::kNone;
};

struct Command {
  std::string name, summary;
  std::vector<std::string> examples;
  std::vector<Option> options;
  std::function<ExitStatus()> run;
};

Option reading(Option option);
Option writing(Option option);

int64_t parse_integer(std::string_view text, int64_t least = 0);

double parse_seconds(std::string_view text);

// "0.01" or "1%".
double parse_fraction(std::string_view text);
// The sign is required, for where "5" and "0.05" could each mean two things.
double parse_percentage(std::string_view text);

std::vector<std::string_view> words_between(std::string_view text, std::string_view separators);

// Throws unless `text` is among the choices.
const std::string& one_of(const std::string& text, std::initializer_list<std::string_view> choices);

}  // namespace onnxscope::cli
