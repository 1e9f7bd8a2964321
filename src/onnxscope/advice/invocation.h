#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "onnxscope/report/report.h"

namespace onnxscope {

// How a model was run, as a command line would say it, so that a finding can end with the command that tests it.
struct Invocation {
  struct Option {
    std::string flag, value;
  };

  std::string model;  // empty where it is in no file that we know of
  std::vector<Option> options;

  // `changes` take the place of options with the same flag, and one without a value only removes those.
  std::string command(std::string_view verb, std::initializer_list<Option> changes = {}) const;
  // Against a copy that the user is to edit.
  std::string comparison_with_changed() const;
  // With a tolerance, and so with data.
  std::string inexact_tuning() const;
  std::string rewriting() const;
};

// As far as the report tells.
Invocation invocation_in(const Report& report);

}  // namespace onnxscope
