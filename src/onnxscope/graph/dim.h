#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "onnxscope/base/function_ref.h"

namespace onnxscope {

struct Polynomial;

// A size, a count or an element of a shape tensor: an integer, an integer expression over named symbols, or unknown.
// Expressions are canonical, so `==` finds most equalities; where it says no, the two may still be equal.
// Arithmetic throws on overflow, and gives unknown from unknown or when an expression outgrows its limit.
class Dim {
 public:
  static constexpr int64_t kUnbounded = INT32_MAX;

  Dim() = default;
  Dim(int64_t value) : constant_(value) {}

  static Dim symbol(std::string_view name, int64_t least = 0, int64_t most = kUnbounded);
  static Dim unknown();

  bool is_constant() const { return terms_ == nullptr; }
  bool is_unknown() const;
  std::optional<int64_t> constant() const { return is_constant() ? std::optional(constant_) : std::nullopt; }
  std::optional<int64_t> upper_bound() const;

  // In Python's syntax: "3*batch*((height + 1)//2)". Unknown is "?".
  std::string text() const;
  std::vector<std::string> symbols() const;
  // Replaces the symbols for which `value_of` has a value.
  Dim substitute(FunctionRef<std::optional<Dim>(std::string_view name)> value_of) const;

  friend bool operator==(const Dim& a, const Dim& b);

 private:
  friend struct Polynomial;

  int64_t constant_ = 0;
  std::shared_ptr<const Polynomial> terms_;
};

using Dims = std::vector<Dim>;

bool operator==(const Dim& a, const Dim& b);  // unknown equals nothing
Dim operator+(const Dim& a, const Dim& b);
Dim operator-(const Dim& a, const Dim& b);
Dim operator*(const Dim& a, const Dim& b);
Dim operator-(const Dim& a);
Dim& operator+=(Dim& a, const Dim& b);
Dim& operator*=(Dim& a, const Dim& b);

Dim floor_div(const Dim& a, const Dim& b);
Dim ceil_div(const Dim& a, const Dim& b);
Dim floor_mod(const Dim& a, const Dim& b);
Dim min(const Dim& a, const Dim& b);
Dim max(const Dim& a, const Dim& b);
// Of two sizes that are equal unless one is 1, the other. That is their max, except where 0 meets 1.
Dim broadcast_size(const Dim& a, const Dim& b);
Dim product(std::span<const Dim> dims);

// True only where that holds for every value of the symbols.
bool surely_at_least(const Dim& a, const Dim& b);
bool surely_less(const Dim& a, const Dim& b);
bool surely_differ(const Dim& a, const Dim& b);
bool surely_empty_together(const Dim& a, const Dim& b);  // of two sizes, both are zero or neither is

// "[batch, 3, 224, 224]"
std::string text_of(std::span<const Dim> dims);
Dims to_dims(std::span<const int64_t> values);
// Nothing unless every one is a constant.
std::optional<std::vector<int64_t>> to_constants(std::span<const Dim> dims);

// Reads an expression as exporters name dimensions, such as "past + seq" or "floor(height/2)". Nothing where it is
// not one, or where `value_of` does not know a name in it.
std::optional<Dim> parse_dim(std::string_view text, FunctionRef<std::optional<Dim>(std::string_view name)> value_of);

}  // namespace onnxscope

template <>
struct fmt::formatter<onnxscope::Dim> {
  constexpr auto parse(format_parse_context& context) { return context.begin(); }
  auto format(const onnxscope::Dim& dim, format_context& context) const {
    return fmt::format_to(context.out(), "{}", dim.text());
  }
};
