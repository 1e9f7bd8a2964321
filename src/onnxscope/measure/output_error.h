#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <utility>

#include "onnxscope/analysis/analysis.h"
#include "onnxscope/graph/tensor.h"
#include "onnxscope/report/report.h"

namespace onnxscope {

// Adds up, sample by sample, how far one output of a candidate lies from the reference's.
//
// For real and complex numbers the error is |candidate - reference| / |reference|, in the Euclidean norm over all
// samples. Where both have a NaN, or the same infinity, they agree. For all other types it is the share of elements
// that differ.
class OutputErrorSum {
 public:
  // With `scores`, the last axis holds a score for each class.
  OutputErrorSum(std::string name, bool scores) : name_(std::move(name)), scores_(scores) {}

  void add(const Datum& reference, const Datum& candidate);
  // Only the first is kept.
  void note_mismatch(std::string cause);

  Report::OutputError result() const;

 private:
  void add_tensor(const Tensor& reference, const Tensor& candidate);
  void add_reals(const Tensor& reference, const Tensor& candidate);
  void add_choices(std::span<const double> reference, std::span<const double> candidate, size_t classes);

  std::string name_, mismatch_;
  bool scores_, has_reals_ = false;
  // Wide enough for the square of any double.
  long double error_squares_ = 0, reference_squares_ = 0, candidate_squares_ = 0, products_ = 0;
  double largest_error_ = 0;
  int64_t elements_ = 0, differing_ = 0, choices_ = 0, same_choices_ = 0;
};

// Whether an output seems to hold scores, by its producer, its name and its rank. Embeddings do not.
bool holds_scores(const Analysis& analysis, ValueId output);

}  // namespace onnxscope
