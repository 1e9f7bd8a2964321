#include "onnxscope/ops/einsum.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <string>
#include <vector>

#include "onnxscope/base/checked.h"
#include "onnxscope/kernels/convert.h"
#include "onnxscope/kernels/families.h"
#include "onnxscope/kernels/numeric.h"
#include "onnxscope/kernels/real_kernel.h"
#include "onnxscope/kernels/simd/gemm.h"
#include "onnxscope/kernels/strided.h"

// Each pair of operands is rearranged into a batch of matrices, and multiplied.
namespace onnxscope {
namespace {

struct Labelled {
  Tensor tensor;
  std::string labels;
};

// Dense matrices, where each of `b` is n by k if it is transposed.
struct MatrixBatch {
  void multiply(const Tensor& a, const Tensor& b, Tensor& c) const {
    if (c.size() == 0) return;
    if (c.type() == DataType::kFloat64) return multiply(a.data<double>(), b.data<double>(), c.mutable_data<double>());
    // Unsigned, so that it wraps around.
    if (is_integer(c.type())) return multiply(a.data<uint64_t>(), b.data<uint64_t>(), c.mutable_data<uint64_t>());
    simd::gemm_batch(count, [&](int64_t i) {
      const simd::Matrix right{b.data<float>() + i * k * n, b_transposed ? k : n, b_transposed};
      return simd::Gemm{m, n, k, {a.data<float>() + i * m * k, k}, right, c.mutable_data<float>() + i * m * n, n};
    });
  }

  template <class T>
  void multiply(const T* a, const T* b, T* c) const {
    for_each_row("einsum", count * m, 4 * n * k, [&](int64_t row) {
      const T* right = b + row / m * k * n;
      for (int64_t column = 0; column < n; ++column) {
        T sum = 0;
        for (int64_t i = 0; i < k; ++i) sum += a[row * k + i] * right[b_transposed ? column * k + i : i * n + column];
        c[row * n + column] = sum;
      }
    });
  }

  int64_t count, m, n, k;
  bool b_transposed;
};

class EinsumEvaluation {
 public:
  EinsumEvaluation(const EinsumEquation& equation, const KernelCall& call) : equation_(equation), call_(call) {
    sizes_.fill(1);
    for (int i = 0; i < call.input_count(); ++i) {
      for (int64_t axis = 0; axis < call.input(i).rank(); ++axis) {
        const int64_t size = call.input(i).dim(axis);
        if (size != 1) sizes_[static_cast<uint8_t>(equation.inputs[i][axis])] = size;
      }
    }
  }

  void run() const {
    const Labelled one{Tensor::from_doubles({{1}}, {}, call_.input(0).type()), ""};
    Labelled held;
    for (int i = 0; i < call_.input_count(); ++i) {
      const std::string needed = equation_.needed_after(i), shared = held.labels + needed;
      Labelled next{call_.input(i), equation_.inputs[i]};
      if (!labels_not_in(next.labels, shared).empty()) next = contract(next, one, shared);
      held = i == 0 ? next : contract(held, next, needed);
    }
    arrange(held, equation_.output, call_.output(0));
  }

 private:
  Shape shape_of(std::string_view labels) const {
    Shape shape;
    for (const char label : labels) shape.push_back(sizes_[static_cast<uint8_t>(label)]);
    return shape;
  }

  // A repeated label walks a diagonal, and one that `from` lacks, or has with size 1, is broadcast.
  void arrange(const Labelled& from, std::string_view labels, Tensor& to) const {
    const Shape from_strides = dense_strides(from.tensor.shape()), to_strides = dense_strides(to.shape());
    StridedLoop loop;
    for (int64_t axis = to.rank() - 1; axis >= 0 && to.size() > 0; --axis) {
      int64_t stride = 0;
      for (int64_t i = 0; i < from.tensor.rank(); ++i) {
        if (from.labels[i] == labels[axis] && from.tensor.dim(i) != 1) stride += from_strides[i];
      }
      loop.add_outer_axis(to.dim(axis), {to_strides[axis], stride});
    }
    if (to.size() > 0) Copier(from.tensor, to)(loop);
  }

  Tensor arranged(const Labelled& from, const std::string& labels) const {
    if (from.labels == labels && from.tensor.shape() == shape_of(labels)) return from.tensor;
    Tensor to(from.tensor.type(), shape_of(labels));
    arrange(from, labels, to);
    return to;
  }

  Labelled contract(const Labelled& a, const Labelled& b, const std::string& needed) const {
    const std::string of_a = labels_in(a.labels, needed), summed = labels_not_in(a.labels + b.labels, needed);
    const std::string batch = labels_in(of_a, b.labels), rows = labels_not_in(of_a, b.labels);
    const std::string columns = labels_not_in(labels_in(b.labels, needed), a.labels);
    const auto count = [&](const std::string& labels) { return checked_product(shape_of(labels)); };
    const MatrixBatch products{count(batch), count(rows), count(columns), count(summed), b.labels.ends_with(summed)};
    Labelled result{Tensor(a.tensor.type(), shape_of(batch + rows + columns)), batch + rows + columns};
    products.multiply(arranged(a, batch + rows + summed),
                      arranged(b, batch + (products.b_transposed ? columns + summed : summed + columns)),
                      result.tensor);
    return result;
  }

  const EinsumEquation& equation_;
  const KernelCall& call_;
  std::array<int64_t, EinsumEquation::kLabels> sizes_;
};

Kernel make_einsum(KernelSetup& setup) {
  if (!is_integer(setup.type(0)))
    setup.require_type(0, {DataType::kFloat32, DataType::kFloat64, DataType::kFloat16, DataType::kBfloat16});
  require_same_types(setup);
  return computing_in(arithmetic_type, setup,
                      [text = std::string(setup.attributes().text("equation"))](KernelCall& call) {
                        std::vector<int64_t> ranks(call.input_count());
                        for (int i = 0; i < call.input_count(); ++i) ranks[i] = call.input(i).rank();
                        EinsumEvaluation(EinsumEquation(text, ranks), call).run();
                      });
}

// By elimination with partial pivoting, which overwrites the matrix.
double determinant(double* matrix, int64_t size) {
  double result = 1;
  for (int64_t step = 0; step < size; ++step) {
    double* pivot_row = matrix + step * size;
    double* best = pivot_row;
    for (double* row = pivot_row; row < matrix + size * size; row += size) {
      if (std::abs(row[step]) > std::abs(best[step])) best = row;
    }
    if (best != pivot_row) std::swap_ranges(pivot_row, pivot_row + size, best);
    result *= best == pivot_row ? pivot_row[step] : -pivot_row[step];
    if (pivot_row[step] == 0) break;
    for (double* row = pivot_row + size; row < matrix + size * size; row += size) {
      const double ratio = row[step] / pivot_row[step];
      for (int64_t column = step; column < size; ++column) row[column] -= ratio * pivot_row[column];
    }
  }
  return result;
}

Kernel make_det(KernelSetup& /*setup*/) {
  return [](KernelCall& call) {
    Tensor matrices = call.input(0).clone();
    const int64_t size = matrices.dim(-1);
    for_each_row("determinant", call.output(0).size(), size * size * size, [&](int64_t i) {
      call.output(0).mutable_data<double>()[i] = determinant(matrices.mutable_data<double>() + i * size * size, size);
    });
  };
}

Kernel make_distances(KernelSetup& setup) {
  return [takes_root = setup.attributes().choice("metric", {"sqeuclidean", "euclidean"}) == 1](KernelCall& call) {
    const int64_t others = call.input(1).dim(0), size = call.input(1).dim(1);
    auto* distances = call.output(0).mutable_data<double>();
    for_each_row("distances", call.output(0).size(), 4 * size, [&](int64_t pair) {
      const double* a = call.input(0).data<double>() + pair / others * size;
      const double* b = call.input(1).data<double>() + pair % others * size;
      double sum = 0;
      for (int64_t i = 0; i < size; ++i) sum += (a[i] - b[i]) * (a[i] - b[i]);
      distances[pair] = takes_root ? std::sqrt(sum) : sum;
    });
  };
}

}  // namespace

void add_einsum_kernels(KernelTable& table) {
  table.add({kOnnx, "Einsum", make_einsum});
  table.add(computed_in_float64({kOnnx, "Det", make_det}));
  table.add(computed_in_float64({kMicrosoft, "CDist", make_distances}));
}

}  // namespace onnxscope
