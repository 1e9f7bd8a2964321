#pragma once

#include <memory>
#include <string>
#include <vector>

#include "onnxscope/graph/dim.h"

// How a Dim is held: a sum of products of atoms. Only Dim's own sources need this.
namespace onnxscope {

// Doubles, because a product of bounds soon passes 64 bits.
struct Interval {
  double least = 0;
  double most = 0;
};

struct Atom {
  enum class Kind { kSymbol, kQuotient, kMin, kMax, kBroadcast };

  Kind kind;
  std::string text;  // also its identity and its order
  Interval interval;
  Dim a, b;
};

struct Term {
  int64_t coefficient;
  std::vector<std::shared_ptr<const Atom>> factors;  // sorted; a power repeats its atom
};

struct Polynomial {
  std::vector<Term> terms;  // highest degree first, without the constant; none for unknown
  Interval interval;

  // With the constant, unless that is zero.
  static std::vector<Term> terms_of(const Dim& dim);
  static std::span<const Term> variable_terms_of(const Dim& dim);
  static Dim sum_of(std::vector<Term> terms);
  static Dim sum_of_sorted(std::vector<Term> terms);
  static Dim from_atom(Atom atom);
  static Interval interval_of(const Dim& dim);
  static int64_t constant_of(const Dim& dim) { return dim.constant_; }
  static Dim with_constant(Dim dim, int64_t constant);
};

bool atom_before(const std::shared_ptr<const Atom>& a, const std::shared_ptr<const Atom>& b);

}  // namespace onnxscope
