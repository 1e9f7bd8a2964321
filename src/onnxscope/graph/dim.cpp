#include "onnxscope/graph/dim.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "onnxscope/base/checked.h"
#include "onnxscope/graph/polynomial.h"

namespace onnxscope {
namespace {

int64_t floor_quotient(int64_t a, int64_t b) {
  require(b != 0, "{} is divided by zero", a);
  if (b == -1) return checked_mul(a, -1);
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

uint64_t magnitude(int64_t value) { return value < 0 ? -static_cast<uint64_t>(value) : value; }

// An author may name a dimension "past + seq".
std::string factor_text(const Atom& atom) {
  const bool needs_brackets = atom.kind == Atom::Kind::kSymbol && atom.text.find_first_of("+-*/") != std::string::npos;
  return needs_brackets ? "(" + atom.text + ")" : atom.text;
}

std::string factors_text(const Term& term) {
  std::string text;
  for (auto atom = term.factors.begin(); atom != term.factors.end();) {
    const auto next = std::upper_bound(atom, term.factors.end(), *atom, atom_before);
    text += (text.empty() ? "" : "*") + factor_text(**atom) + (next - atom > 1 ? fmt::format("**{}", next - atom) : "");
    atom = next;
  }
  return text;
}

// The atom that `dim` is, give or take a constant.
const Atom* lone_atom(const Dim& dim) {
  const std::span<const Term> terms = Polynomial::variable_terms_of(dim);
  const bool lone = terms.size() == 1 && terms[0].coefficient == 1 && terms[0].factors.size() == 1;
  return lone ? terms[0].factors[0].get() : nullptr;
}

Dim quotient_atom(const Dim& a, const Dim& b) {
  const Interval top = Polynomial::interval_of(a);
  const Interval bottom = Polynomial::interval_of(b);
  const double reach = std::max(std::abs(top.least), std::abs(top.most));
  Interval interval{-reach, reach};
  if (bottom.least >= 0) {
    const double smallest = std::max(bottom.least, 1.0);
    const double largest = std::max(bottom.most, 1.0);
    interval = {std::floor(top.least / (top.least < 0 ? smallest : largest)),
                std::floor(top.most / (top.most < 0 ? largest : smallest))};
  }
  const auto operand = [](const Dim& dim) {
    if (const Atom* atom = lone_atom(dim); atom != nullptr && Polynomial::constant_of(dim) == 0)
      return factor_text(*atom);
    return dim.is_constant() ? dim.text() : "(" + dim.text() + ")";
  };
  return Polynomial::from_atom(
      {Atom::Kind::kQuotient, fmt::format("({}//{})", operand(a), operand(b)), interval, a, b});
}

// Whole multiples leave the quotient, common factors cancel, and a quotient of a quotient becomes one.
Dim divide_by_positive(const Dim& a, int64_t divisor) {
  const int64_t whole_constant = floor_quotient(Polynomial::constant_of(a), divisor);
  std::vector<Term> whole{{whole_constant, {}}};
  std::vector<Term> rest;
  uint64_t common = divisor;
  for (Term& term : Polynomial::terms_of(Polynomial::with_constant(a, 0))) {
    if (term.coefficient % divisor == 0) {
      whole.push_back({term.coefficient / divisor, std::move(term.factors)});
    } else {
      common = std::gcd(common, magnitude(term.coefficient));
      rest.push_back(std::move(term));
    }
  }
  Dim outside = Polynomial::sum_of(std::move(whole));
  if (rest.empty()) return outside;

  const auto cancelled = static_cast<int64_t>(common);
  const int64_t offset = checked_add(Polynomial::constant_of(a), checked_mul(-divisor, whole_constant)) / cancelled;
  for (Term& term : rest) term.coefficient /= cancelled;
  const Dim inside = Polynomial::sum_of(std::move(rest)) + offset;
  if (const Atom* atom = lone_atom(inside); atom && atom->kind == Atom::Kind::kQuotient && atom->b.is_constant()) {
    return outside + floor_div(atom->a + offset * atom->b, atom->b * (divisor / cancelled));
  }
  return outside + quotient_atom(inside, divisor / cancelled);
}

std::optional<Dim> exact_quotient(Dim a, const Dim& b) {
  constexpr int kMostSteps = 64;
  const Term lead = Polynomial::terms_of(b).front();
  Dim quotient;
  for (int step = 0; step < kMostSteps && !a.is_unknown(); ++step) {
    if (a == 0) return quotient;
    const Term first = Polynomial::terms_of(a).front();
    if (first.coefficient % lead.coefficient != 0 || !std::ranges::includes(first.factors, lead.factors, atom_before)) {
      break;
    }
    Term term{first.coefficient / lead.coefficient, {}};
    std::ranges::set_difference(first.factors, lead.factors, std::back_inserter(term.factors), atom_before);
    const Dim part = Polynomial::sum_of({term});
    quotient += part;
    a = a - part * b;
  }
  return std::nullopt;
}

Dim divide_by_expression(const Dim& a, const Dim& b) {
  std::vector<Term> terms = Polynomial::terms_of(b);
  if (terms.front().coefficient < 0) return floor_div(-a, -b);
  uint64_t content = 0;
  for (const Term& term : terms) content = std::gcd(content, magnitude(term.coefficient));
  for (Term& term : terms) term.coefficient /= static_cast<int64_t>(content);
  const std::optional<Dim> quotient = exact_quotient(a, Polynomial::sum_of(std::move(terms)));
  return quotient ? floor_div(*quotient, static_cast<int64_t>(content)) : quotient_atom(a, b);
}

// Where intervals do not settle it, tries both operands of a min or max.
bool surely_not_negative(const Dim& dim, int splits_left) {
  if (dim.is_unknown()) return false;
  const Interval interval = Polynomial::interval_of(dim);
  if (interval.least >= 0) return true;
  if (interval.most < 0 || splits_left == 0) return false;
  for (const Term& term : Polynomial::terms_of(dim)) {
    if (term.factors.size() != 1) continue;
    const Atom& atom = *term.factors[0];
    if (atom.kind != Atom::Kind::kMin && atom.kind != Atom::Kind::kMax) continue;
    const Dim others = dim - Polynomial::sum_of({term});
    const auto holds = [&](const Dim& operand) {
      return surely_not_negative(others + term.coefficient * operand, splits_left - 1);
    };
    const bool either_will_do = (atom.kind == Atom::Kind::kMax) == (term.coefficient > 0);
    return either_will_do ? holds(atom.a) || holds(atom.b) : holds(atom.a) && holds(atom.b);
  }
  return false;
}

Dim extreme(Atom::Kind kind, const Dim& a, const Dim& b) {
  if (a.is_unknown() || b.is_unknown()) return Dim::unknown();
  const bool is_min = kind == Atom::Kind::kMin;
  if (surely_at_least(a, b)) return is_min ? b : a;
  if (surely_at_least(b, a)) return is_min ? a : b;
  if (a.text() < b.text()) return extreme(kind, b, a);
  if (const Atom* inner = lone_atom(a); inner && inner->kind == kind && Polynomial::constant_of(a) == 0) {
    if (b.is_constant() && inner->b.is_constant()) return extreme(kind, inner->a, extreme(kind, inner->b, b));
  }
  const Interval x = Polynomial::interval_of(a);
  const Interval y = Polynomial::interval_of(b);
  const auto pick = [&](double p, double q) { return is_min ? std::min(p, q) : std::max(p, q); };
  return Polynomial::from_atom({kind,
                                fmt::format("{}({}, {})", is_min ? "min" : "max", a, b),
                                {pick(x.least, y.least), pick(x.most, y.most)},
                                a,
                                b});
}

const Atom* as_broadcast(const Dim& dim) {
  const Atom* atom = Polynomial::constant_of(dim) == 0 ? lone_atom(dim) : nullptr;
  return atom != nullptr && atom->kind == Atom::Kind::kBroadcast ? atom : nullptr;
}

// Whether `whole` came from broadcasting with `part` already.
bool has_absorbed(const Dim& whole, const Dim& part) {
  if (const Atom* pair = as_broadcast(part)) return has_absorbed(whole, pair->a) && has_absorbed(whole, pair->b);
  const Atom* pair = as_broadcast(whole);
  return pair != nullptr ? has_absorbed(pair->a, part) || has_absorbed(pair->b, part) : whole == part;
}

void visit_symbols(const Dim& dim, FunctionRef<void(const Atom&)> visit) {
  for (const Term& term : Polynomial::variable_terms_of(dim)) {
    for (const auto& atom : term.factors) {
      if (atom->kind == Atom::Kind::kSymbol) visit(*atom);
      visit_symbols(atom->a, visit);
      visit_symbols(atom->b, visit);
    }
  }
}

}  // namespace

Dim Dim::symbol(std::string_view name, int64_t least, int64_t most) {
  return Polynomial::from_atom(
      {Atom::Kind::kSymbol, std::string(name), {static_cast<double>(least), static_cast<double>(most)}, {}, {}});
}

std::optional<int64_t> Dim::upper_bound() const {
  if (is_constant()) return constant_;
  const double most = Polynomial::interval_of(*this).most;
  bool bounded = !is_unknown() && std::abs(most) < 0x1p53;
  visit_symbols(*this, [&](const Atom& symbol) { bounded = bounded && symbol.interval.most != kUnbounded; });
  return bounded ? std::optional(static_cast<int64_t>(most)) : std::nullopt;
}

std::string Dim::text() const {
  if (is_constant()) return std::to_string(constant_);
  if (is_unknown()) return "?";
  if (const Atom* atom = lone_atom(*this); atom != nullptr && constant_ == 0) return atom->text;
  std::string text;
  for (const Term& term : Polynomial::terms_of(*this)) {
    const bool negative = term.coefficient < 0;
    const uint64_t size = magnitude(term.coefficient);
    text += text.empty() ? (negative ? "-" : "") : (negative ? " - " : " + ");
    if (size != 1 || term.factors.empty()) text += fmt::format("{}{}", size, term.factors.empty() ? "" : "*");
    text += factors_text(term);
  }
  return text;
}

std::vector<std::string> Dim::symbols() const {
  std::vector<std::string> names;
  std::set<std::string_view> seen;
  visit_symbols(*this, [&](const Atom& symbol) {
    if (seen.insert(symbol.text).second) names.push_back(symbol.text);
  });
  return names;
}

Dim Dim::substitute(FunctionRef<std::optional<Dim>(std::string_view)> value_of) const {
  if (is_constant() || is_unknown()) return *this;
  const auto substituted = [&](const Atom& atom) -> Dim {
    if (atom.kind == Atom::Kind::kSymbol) {
      const std::optional<Dim> value = value_of(atom.text);
      return value ? *value : Polynomial::from_atom(atom);
    }
    const Dim a = atom.a.substitute(value_of);
    const Dim b = atom.b.substitute(value_of);
    if (atom.kind == Atom::Kind::kBroadcast) return broadcast_size(a, b);
    return atom.kind == Atom::Kind::kQuotient ? floor_div(a, b) : extreme(atom.kind, a, b);
  };
  Dim sum;
  for (const Term& term : Polynomial::terms_of(*this)) {
    Dim part = term.coefficient;
    for (const auto& atom : term.factors) part *= substituted(*atom);
    sum += part;
  }
  return sum;
}

Dim operator-(const Dim& a) { return a * -1; }
Dim operator-(const Dim& a, const Dim& b) { return a + -b; }
Dim& operator+=(Dim& a, const Dim& b) { return a = a + b; }
Dim& operator*=(Dim& a, const Dim& b) { return a = a * b; }

Dim floor_div(const Dim& a, const Dim& b) {
  if (a.is_unknown() || b.is_unknown()) return Dim::unknown();
  const std::optional<int64_t> divisor = b.constant();
  if (!divisor) return divide_by_expression(a, b);
  if (a.is_constant()) return floor_quotient(*a.constant(), *divisor);
  require(*divisor != 0, "{} is divided by zero", a);
  return *divisor < 0 ? floor_div(-a, -b) : divide_by_positive(a, *divisor);
}

Dim ceil_div(const Dim& a, const Dim& b) {
  return !a.is_constant() && surely_at_least(b, 1) ? floor_div(a + b - 1, b) : -floor_div(-a, b);
}

Dim floor_mod(const Dim& a, const Dim& b) { return a - floor_div(a, b) * b; }
Dim min(const Dim& a, const Dim& b) { return extreme(Atom::Kind::kMin, a, b); }
Dim max(const Dim& a, const Dim& b) { return extreme(Atom::Kind::kMax, a, b); }

Dim broadcast_size(const Dim& a, const Dim& b) {
  if (a == 1 || b == 1) return a == 1 ? b : a;
  if (a.is_constant() || b.is_constant()) return a.is_constant() ? a : b;
  if (a.is_unknown() || b.is_unknown()) return Dim::unknown();
  if (has_absorbed(a, b)) return a;
  if (has_absorbed(b, a)) return b;
  if (surely_empty_together(a, b)) return max(a, b);
  if (surely_differ(a, 1) || surely_differ(b, 1)) return surely_differ(a, 1) ? a : b;
  const std::string tested = a.text(), other = b.text();  // the shorter is written twice
  if (std::pair(other.size(), other) < std::pair(tested.size(), tested)) return broadcast_size(b, a);
  const Interval x = Polynomial::interval_of(a), y = Polynomial::interval_of(b);
  return Polynomial::from_atom({Atom::Kind::kBroadcast,
                                fmt::format("({1} if {0} == 1 else {0})", tested, other),
                                {0, std::max(x.most, y.most)},
                                a,
                                b});
}

Dim product(std::span<const Dim> dims) {
  int64_t leading = 1;  // most shapes are plain numbers
  for (; !dims.empty() && dims.front().is_constant(); dims = dims.subspan(1))
    leading = checked_mul(leading, *dims.front().constant());
  Dim result = leading;
  for (const Dim& dim : dims) result *= dim;
  return result;
}

bool surely_at_least(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return *a.constant() >= *b.constant();
  if (a.is_unknown() || b.is_unknown()) return false;
  // Slice's "to the end" is the largest integer, from which nothing can be subtracted safely.
  const Interval x = Polynomial::interval_of(a);
  const Interval y = Polynomial::interval_of(b);
  if (x.least >= y.most) return true;
  return x.most >= y.least && surely_not_negative(a - b, 4);
}

bool surely_less(const Dim& a, const Dim& b) {
  if (a.is_constant()) return *a.constant() != INT64_MAX && surely_at_least(b, a + 1);
  return b != INT64_MIN && surely_at_least(b - 1, a);
}

bool surely_differ(const Dim& a, const Dim& b) { return surely_less(a, b) || surely_less(b, a); }

bool surely_empty_together(const Dim& a, const Dim& b) {
  if (a == b || (surely_at_least(a, 1) && surely_at_least(b, 1))) return true;
  if (a.is_constant() || b.is_constant() || a.is_unknown() || b.is_unknown()) return false;
  const auto lead = [](const Dim& dim) { return Polynomial::variable_terms_of(dim).front().coefficient; };
  return a * lead(b) == b * lead(a) || min(a, 1) == min(b, 1);
}

std::string text_of(std::span<const Dim> dims) {
  std::string text;
  for (const Dim& dim : dims) text += (text.empty() ? "" : ", ") + dim.text();
  return "[" + text + "]";
}

Dims to_dims(std::span<const int64_t> values) { return {values.begin(), values.end()}; }

std::optional<std::vector<int64_t>> to_constants(std::span<const Dim> dims) {
  if (!std::ranges::all_of(dims, &Dim::is_constant)) return std::nullopt;
  std::vector<int64_t> values(dims.size());
  std::ranges::transform(dims, values.begin(), [](const Dim& dim) { return *dim.constant(); });
  return values;
}

}  // namespace onnxscope
