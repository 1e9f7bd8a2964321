#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "onnxscope/rewrite/patterns/view.h"

// A pattern is written as the expression that it matches, such as `x / sqrt(mean(x * x) + scalar(kEpsilon))`.
//
// Matching starts at the expression's result and goes back to its operands, trying alternatives in turn and undoing
// what a failed one bound. Operators and their wiring are the expression's form. All else is a condition: a constant's
// value, a node's attributes, and that nothing outside reads what is computed inside. A near match has the form and
// misses a condition, and says which.
namespace onnxscope {

// Where a match keeps a value. Each pattern numbers its own.
using Capture = int;

// Null where a node meets the condition, and otherwise what is wrong with it: "does not keep its axes".
using NodeCondition = const char* (*)(const GraphView& view, const Node& node);

class Expression {
 public:
  struct Part;

  explicit Expression(Part part);
  const Part& part() const { return *part_; }

  // Captures its result. A capture that occurs again must be the same value.
  Expression as(Capture capture) const;

 private:
  std::shared_ptr<const Part> part_;
};

namespace pattern {

Expression any(Capture capture);
Expression scalar(Capture capture);  // a constant of one element
Expression number(double value);
// Inputs past these are left to the condition.
Expression op(std::string_view op_type, std::vector<Expression> inputs, NodeCondition condition = nullptr);
// The factors in any order and grouping, with constant factors and divisors that come to `coefficient`.
Expression product(double coefficient, std::vector<Expression> factors);
// The same for one factor and whatever constants there are, even none. They go into the match's `scale`.
Expression scaled(Expression factor);

}  // namespace pattern

Expression operator|(Expression preferred, Expression otherwise);
Expression operator+(Expression a, Expression b);  // in either order
Expression operator*(Expression a, Expression b);  // in either order
Expression operator-(Expression a, Expression b);
Expression operator/(Expression a, Expression b);

enum class Likeness { kExact, kNear };

struct Match {
  std::vector<const Node*> nodes;  // the last to run comes first
  std::array<ValueId, 8> captures;
  double scale = 1;
  std::string objection;  // empty unless it is only near

  Match() { captures.fill(kAbsent); }
  ValueId operator[](Capture capture) const { return captures[capture]; }
};

// With kNear, an exact match is still preferred.
std::optional<Match> match(const GraphView& view, const Expression& expression, const Node& last,
                           Likeness likeness = Likeness::kExact);

}  // namespace onnxscope
