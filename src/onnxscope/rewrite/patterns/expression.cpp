#include "onnxscope/rewrite/patterns/expression.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "onnxscope/base/function_ref.h"

namespace onnxscope {

struct Expression::Part {
  enum class Kind { kAny, kScalar, kNumber, kOperator, kProduct, kScaled, kEither, kCaptured };

  Kind kind;
  std::vector<Expression> operands;
  std::string_view op_type;
  NodeCondition condition = nullptr;
  Capture capture = 0;
  double number = 0;
};

namespace {

using Part = Expression::Part;

// Each step matches one part, and then calls what remains to be matched. It undoes its own work where that fails.
class Matcher {
 public:
  Matcher(const GraphView& view, const Node& last, Likeness likeness) : view_(view), last_(last), likeness_(likeness) {}

  std::optional<Match> run(const Expression& expression) && {
    const bool found = take(expression.part(), {last_.outputs[0]}, [&] { return is_enclosed(); });
    if (!found) return std::nullopt;
    std::vector<const Node*> distinct;
    for (const Node* node : match_.nodes) {
      if (std::ranges::count(distinct, node) == 0) distinct.push_back(node);
    }
    match_.nodes = std::move(distinct);
    return std::move(match_);
  }

 private:
  using Rest = FunctionRef<bool()>;

  static constexpr int kMostSteps = 4000;  // real graphs need a few hundred
  static constexpr int kMostMultiplications = 8;

  struct Operand {
    ValueId value;
    const Node* reader = nullptr;
    size_t input = 0;
  };

  // A product that is partly taken apart.
  struct Factoring {
    std::array<ValueId, kMostMultiplications + 1> pending;
    int count;
    uint32_t unmatched;  // of the expression's factors
    int multiplications = 0;
    double coefficient = 1;
  };

  bool take(const Part& part, Operand operand, Rest rest) {
    if (operand.value == kAbsent || --steps_left_ < 0) return false;
    switch (part.kind) {
      case Part::Kind::kAny: return bind(part.capture, operand.value, rest);
      case Part::Kind::kScalar: return take_scalar(part, operand, rest);
      case Part::Kind::kNumber: return take_number(part, operand, rest);
      case Part::Kind::kOperator: return take_operator(part, operand.value, rest);
      case Part::Kind::kProduct:
      case Part::Kind::kScaled:
        return take_factors(part, operand.value, {{operand.value}, 1, (1U << part.operands.size()) - 1}, rest);
      case Part::Kind::kEither:
        return take(part.operands[0].part(), operand, rest) || take(part.operands[1].part(), operand, rest);
      case Part::Kind::kCaptured:
        return bind(part.capture, operand.value, [&] { return take(part.operands[0].part(), operand, rest); });
    }
    return false;
  }

  bool bind(Capture capture, ValueId value, Rest rest) {
    ValueId& bound = match_.captures[capture];
    if (bound != kAbsent) return bound == value && rest();
    bound = value;
    if (rest()) return true;
    bound = kAbsent;
    return false;
  }

  // Only a near match goes on past a condition that is not met. The objection is written once all else has matched.
  bool despite(FunctionRef<std::string()> objection, Rest rest) {
    if (likeness_ == Likeness::kExact || !rest()) return false;
    match_.objection = objection();
    return true;
  }

  bool including(const Node& node, Rest rest) {
    match_.nodes.push_back(&node);
    if (rest()) return true;
    match_.nodes.pop_back();
    return false;
  }

  const Node* producer_nearby(ValueId value) const {
    const Node* node = view_.producer(value);
    return node != nullptr && node->scope == last_.scope && node->outputs.size() == 1 ? node : nullptr;
  }

  bool take_scalar(const Part& part, Operand operand, Rest rest) {
    if (operand.reader == nullptr) return false;
    const auto bound = [&] { return bind(part.capture, operand.value, rest); };
    if (view_.scalar(*operand.reader, operand.input)) return bound();
    return despite([&] { return describe(*operand.reader) + " takes something other than one constant number"; },
                   bound);
  }

  bool take_number(const Part& part, Operand operand, Rest rest) {
    const auto found = operand.reader != nullptr ? view_.scalar(*operand.reader, operand.input) : std::nullopt;
    if (!found) return false;
    if (*found == part.number) return rest();
    return despite(
        [&] { return fmt::format("{} takes {:g}, not {:g}", describe(*operand.reader), *found, part.number); }, rest);
  }

  bool take_operator(const Part& part, ValueId value, Rest rest) {
    const Node* node = producer_nearby(value);
    if (node == nullptr || !node->is(part.op_type) || node->inputs.size() < part.operands.size()) return false;
    const bool commutes = node->is("Add") || node->is("Mul");
    const auto operands = [&] {
      return including(*node, [&] {
        return take_inputs(part, *node, 0, false, rest) || (commutes && take_inputs(part, *node, 0, true, rest));
      });
    };
    const char* fault = part.condition != nullptr ? part.condition(view_, *node) : nullptr;
    return fault == nullptr ? operands() : despite([&] { return describe(*node) + " " + fault; }, operands);
  }

  bool take_inputs(const Part& part, const Node& node, size_t next, bool swapped, Rest rest) {
    if (next == part.operands.size()) return rest();
    const size_t input = swapped ? 1 - next : next;
    return take(part.operands[next].part(), {node.inputs[input], &node, input},
                [&] { return take_inputs(part, node, next + 1, swapped, rest); });
  }

  // A pending value is one of the expression's factors, or else a product of further ones.
  bool take_factors(const Part& part, ValueId whole, Factoring state, Rest rest) {
    if (state.count > std::popcount(state.unmatched)) return false;
    if (state.count == 0) return state.unmatched == 0 && take_coefficient(part, whole, state.coefficient, rest);
    const ValueId value = state.pending[--state.count];
    for (size_t i = 0; i < part.operands.size(); ++i) {
      if ((state.unmatched >> i & 1) == 0) continue;
      Factoring without = state;
      without.unmatched &= ~(1U << i);
      if (take(part.operands[i].part(), {value}, [&] { return take_factors(part, whole, without, rest); })) return true;
    }
    const Node* node = producer_nearby(value);
    if (node == nullptr || node->inputs.size() != 2 || ++state.multiplications > kMostMultiplications) return false;
    if (node->is("Mul")) {
      const std::optional<double> left = view_.factor(*node, 0), right = left ? std::nullopt : view_.factor(*node, 1);
      state.coefficient *= left.value_or(1) * right.value_or(1);
      if (!right) state.pending[state.count++] = node->inputs[1];
      if (!left) state.pending[state.count++] = node->inputs[0];
    } else if (const std::optional<double> divisor = node->is("Div") ? view_.factor(*node, 1) : std::nullopt) {
      state.coefficient /= *divisor;
      state.pending[state.count++] = node->inputs[0];
    } else {
      return false;
    }
    return including(*node, [&] { return take_factors(part, whole, state, rest); });
  }

  bool take_coefficient(const Part& part, ValueId whole, double coefficient, Rest rest) {
    if (part.kind == Part::Kind::kScaled) {
      const double before = std::exchange(match_.scale, match_.scale * coefficient);
      if (rest()) return true;
      match_.scale = before;
      return false;
    }
    if (is_close(coefficient, part.number, view_.fact(whole).type)) return rest();
    return despite([&] { return fmt::format("a factor is {:g}, not {:g}", coefficient, part.number); }, rest);
  }

  bool is_enclosed() {
    std::vector<const Node*> nodes = match_.nodes;
    std::ranges::sort(nodes, {}, &Node::id);
    nodes.erase(std::unique(nodes.begin(), nodes.end()), nodes.end());
    for (const Node* node : nodes) {
      size_t inside = 0;
      for (const Node* reader : nodes) inside += std::ranges::count(reader->inputs, node->outputs[0]);
      if (node == &last_ || inside == view_.reads(node->outputs[0])) continue;
      return despite([&] { return fmt::format("other nodes read the result of {}", describe(*node)); },
                     [] { return true; });
    }
    return !nodes.empty();
  }

  const GraphView& view_;
  const Node& last_;
  Likeness likeness_;
  Match match_;
  int steps_left_ = kMostSteps;
};

}  // namespace

Expression::Expression(Part part) : part_(std::make_shared<const Part>(std::move(part))) {}

Expression Expression::as(Capture capture) const {
  return Expression({.kind = Part::Kind::kCaptured, .operands = {*this}, .capture = capture});
}

namespace pattern {

Expression any(Capture capture) { return Expression({.kind = Part::Kind::kAny, .capture = capture}); }
Expression scalar(Capture capture) { return Expression({.kind = Part::Kind::kScalar, .capture = capture}); }
Expression number(double value) { return Expression({.kind = Part::Kind::kNumber, .number = value}); }

Expression op(std::string_view op_type, std::vector<Expression> inputs, NodeCondition condition) {
  return Expression({Part::Kind::kOperator, std::move(inputs), op_type, condition});
}

Expression product(double coefficient, std::vector<Expression> factors) {
  return Expression({.kind = Part::Kind::kProduct, .operands = std::move(factors), .number = coefficient});
}

Expression scaled(Expression factor) { return Expression({Part::Kind::kScaled, {std::move(factor)}}); }

}  // namespace pattern

Expression operator|(Expression preferred, Expression otherwise) {
  return Expression({Part::Kind::kEither, {std::move(preferred), std::move(otherwise)}});
}

Expression operator+(Expression a, Expression b) { return pattern::op("Add", {std::move(a), std::move(b)}); }
Expression operator*(Expression a, Expression b) { return pattern::op("Mul", {std::move(a), std::move(b)}); }
Expression operator-(Expression a, Expression b) { return pattern::op("Sub", {std::move(a), std::move(b)}); }
Expression operator/(Expression a, Expression b) { return pattern::op("Div", {std::move(a), std::move(b)}); }

std::optional<Match> match(const GraphView& view, const Expression& expression, const Node& last, Likeness likeness) {
  if (last.outputs.size() != 1) return std::nullopt;
  std::optional<Match> exact = Matcher(view, last, Likeness::kExact).run(expression);
  return exact || likeness == Likeness::kExact ? exact : Matcher(view, last, likeness).run(expression);
}

}  // namespace onnxscope
