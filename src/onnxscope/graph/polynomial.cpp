#include "onnxscope/graph/polynomial.h"

#include <algorithm>

#include "onnxscope/base/checked.h"
#include "onnxscope/base/limits.h"

namespace onnxscope {
namespace {

// Graded lexicographic, which multiplication preserves, as long division needs.
bool term_before(const Term& a, const Term& b) {
  if (a.factors.size() != b.factors.size()) return a.factors.size() > b.factors.size();
  return std::ranges::lexicographical_compare(a.factors, b.factors, atom_before);
}

bool same_factors(const Term& a, const Term& b) {
  return std::ranges::equal(a.factors, b.factors,
                            [](const auto& x, const auto& y) { return x == y || x->text == y->text; });
}

Interval term_interval(const Term& term) {
  constexpr double kHuge = 1e100;
  Interval result{static_cast<double>(term.coefficient), static_cast<double>(term.coefficient)};
  for (const auto& atom : term.factors) {
    const auto [least, most] = std::minmax({result.least * atom->interval.least, result.least * atom->interval.most,
                                            result.most * atom->interval.least, result.most * atom->interval.most});
    result = {std::clamp(least, -kHuge, kHuge), std::clamp(most, -kHuge, kHuge)};
  }
  return result;
}

}  // namespace

bool atom_before(const std::shared_ptr<const Atom>& a, const std::shared_ptr<const Atom>& b) {
  return a != b && a->text < b->text;
}

std::vector<Term> Polynomial::terms_of(const Dim& dim) {
  std::vector<Term> terms = dim.terms_ ? dim.terms_->terms : std::vector<Term>{};
  if (dim.constant_ != 0) terms.push_back({dim.constant_, {}});
  return terms;
}

std::span<const Term> Polynomial::variable_terms_of(const Dim& dim) {
  return dim.terms_ ? std::span(dim.terms_->terms) : std::span<const Term>();
}

Dim Polynomial::sum_of(std::vector<Term> terms) {
  if (!std::ranges::is_sorted(terms, term_before)) std::ranges::sort(terms, term_before);
  return sum_of_sorted(std::move(terms));
}

Dim Polynomial::sum_of_sorted(std::vector<Term> terms) {
  Dim result;
  Polynomial sum;
  sum.terms.reserve(terms.size());
  for (Term& term : terms) {
    if (term.factors.empty()) {
      result.constant_ = checked_add(result.constant_, term.coefficient);
    } else if (!sum.terms.empty() && same_factors(sum.terms.back(), term)) {
      sum.terms.back().coefficient = checked_add(sum.terms.back().coefficient, term.coefficient);
    } else {
      sum.terms.push_back(std::move(term));
    }
  }
  std::erase_if(sum.terms, [](const Term& term) { return term.coefficient == 0; });
  if (sum.terms.empty()) return result;

  int64_t characters = 0;
  for (const Term& term : sum.terms) {
    for (const auto& atom : term.factors) characters += std::ssize(atom->text) + 1;
    const Interval interval = term_interval(term);
    sum.interval = {sum.interval.least + interval.least, sum.interval.most + interval.most};
  }
  if (characters > limits::kExpressionCharacters || std::ssize(sum.terms) > limits::kExpressionTerms) {
    return Dim::unknown();
  }
  result.terms_ = std::make_shared<const Polynomial>(std::move(sum));
  return result;
}

Dim Polynomial::from_atom(Atom atom) { return sum_of({{1, {std::make_shared<const Atom>(std::move(atom))}}}); }

Interval Polynomial::interval_of(const Dim& dim) {
  const Interval variable = dim.terms_ ? dim.terms_->interval : Interval{};
  const auto constant = static_cast<double>(dim.constant_);
  return {variable.least + constant, variable.most + constant};
}

Dim Polynomial::with_constant(Dim dim, int64_t constant) {
  dim.constant_ = constant;
  return dim;
}

Dim Dim::unknown() {
  static const auto no_terms = std::make_shared<const Polynomial>();
  Dim dim;
  dim.terms_ = no_terms;
  return dim;
}

bool Dim::is_unknown() const { return terms_ != nullptr && terms_->terms.empty(); }

bool operator==(const Dim& a, const Dim& b) {
  if (a.constant_ != b.constant_ || a.is_unknown() || b.is_unknown()) return false;
  if (a.terms_ == b.terms_) return true;
  return a.terms_ && b.terms_ && std::ranges::equal(a.terms_->terms, b.terms_->terms, [](const Term& x, const Term& y) {
           return x.coefficient == y.coefficient && same_factors(x, y);
         });
}

Dim operator+(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return checked_add(*a.constant(), *b.constant());
  if (a.is_unknown() || b.is_unknown()) return Dim::unknown();
  const int64_t constant = checked_add(Polynomial::constant_of(a), Polynomial::constant_of(b));
  if (a.is_constant() || b.is_constant()) return Polynomial::with_constant(a.is_constant() ? b : a, constant);
  const std::span<const Term> left = Polynomial::variable_terms_of(a), right = Polynomial::variable_terms_of(b);
  std::vector<Term> terms;
  terms.reserve(left.size() + right.size() + 1);
  std::ranges::merge(left, right, std::back_inserter(terms), term_before);
  terms.push_back({constant, {}});
  return Polynomial::sum_of_sorted(std::move(terms));
}

Dim operator*(const Dim& a, const Dim& b) {
  if (a.is_constant() && b.is_constant()) return checked_mul(*a.constant(), *b.constant());
  if (a == 0 || b == 1) return a;
  if (b == 0 || a == 1) return b;
  if (a.is_unknown() || b.is_unknown()) return Dim::unknown();
  const std::vector<Term> left = Polynomial::terms_of(a);
  const std::vector<Term> right = Polynomial::terms_of(b);
  if (left.size() * right.size() > 4 * limits::kExpressionTerms) return Dim::unknown();
  std::vector<Term> terms;
  for (const Term& x : left) {
    for (const Term& y : right) {
      Term& term = terms.emplace_back(Term{checked_mul(x.coefficient, y.coefficient), {}});
      std::ranges::merge(x.factors, y.factors, std::back_inserter(term.factors), atom_before);
    }
  }
  return Polynomial::sum_of(std::move(terms));
}

}  // namespace onnxscope
