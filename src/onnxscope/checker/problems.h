#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "onnxscope/base/error.h"
#include "onnxscope/base/function_ref.h"

namespace onnxscope {

// Something in a model that the standard forbids.
struct Problem {
  std::string kind;   // stable, in kebab case: "not-ssa"
  std::string place;  // "node 2 (If) > then_branch > node 0 (Relu)"; empty for the model as a whole
  std::string message;

  std::string text() const { return place.empty() ? message : place + ": " + message; }
};

// The kinds. Where the onnx package has a code for a rule, this is that code.
namespace problem {

inline constexpr std::string_view kNoIrVersion = "ir-version-missing";
inline constexpr std::string_view kInvalidIrVersion = "ir-version-invalid";
inline constexpr std::string_view kNewerIrVersion = "ir-version-unsupported";
inline constexpr std::string_view kTypeNeedsNewerIr = "data-type-requires-newer-ir-version";
inline constexpr std::string_view kRepeatedMetadata = "metadata-props-duplicate-key";
inline constexpr std::string_view kNoOpset = "opset-import-missing";
inline constexpr std::string_view kEmptyField = "required-field-empty";
inline constexpr std::string_view kMissingField = "required-field-missing";
inline constexpr std::string_view kUndefinedInput = "input-not-defined";
inline constexpr std::string_view kUndefinedOutput = "graph-output-not-produced";
inline constexpr std::string_view kDefinedTwice = "not-ssa";
inline constexpr std::string_view kNoSuchOperator = "operator-not-registered";
inline constexpr std::string_view kDeprecatedOperator = "operator-deprecated";
inline constexpr std::string_view kSchemaMismatch = "node-schema-mismatch";
inline constexpr std::string_view kNoDataFile = "external-data-file-missing";
inline constexpr std::string_view kDataLocation = "external-data-location-invalid";
inline constexpr std::string_view kDataEntry = "external-data-entry-invalid";
inline constexpr std::string_view kDataRange = "external-data-out-of-range";
inline constexpr std::string_view kInvalidOpset = "opset-invalid";
inline constexpr std::string_view kInvalidText = "text-invalid";
inline constexpr std::string_view kInvalidTensor = "tensor-invalid";
inline constexpr std::string_view kInvalidType = "type-invalid";
inline constexpr std::string_view kInvalidAttribute = "attribute-invalid";
inline constexpr std::string_view kInvalidFunction = "function-invalid";
inline constexpr std::string_view kInvalidGraph = "graph-invalid";
// Those that only inference finds:
inline constexpr std::string_view kTypeMismatch = "type-mismatch";
inline constexpr std::string_view kShapeMismatch = "shape-mismatch";
inline constexpr std::string_view kOperatorRule = "operator-rule";
inline constexpr std::string_view kDeclarationMismatch = "declaration-mismatch";

}  // namespace problem

// Collects problems, so that a check goes on after each.
class Problems {
 public:
  const std::vector<Problem>& found() const { return found_; }
  size_t size() const { return found_.size(); }

  template <class... Args>
  void add(std::string_view kind, fmt::format_string<const Args&...> format, const Args&... arguments) {
    add_formatted(kind, format_text(format), fmt::make_format_args(arguments...));
  }

  // Returns the condition.
  template <class... Args>
  bool require(bool condition, std::string_view kind, fmt::format_string<const Args&...> format,
               const Args&... arguments) {
    if (!condition) add_formatted(kind, format_text(format), fmt::make_format_args(arguments...));
    return condition;
  }

  // For a check that throws. Returns whether it passed.
  bool attempt(std::string_view kind, FunctionRef<void()> check);

  // What `check` finds is in this place, which is only spelled out if there is something.
  void within(FunctionRef<std::string()> place, FunctionRef<void()> check);

 private:
  void add_formatted(std::string_view kind, fmt::string_view format, fmt::format_args arguments);

  std::vector<Problem> found_;
};

}  // namespace onnxscope
