#include "onnxscope/kernels/contraction/matmul.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "onnxscope/base/os/fork.h"
#include "onnxscope/base/os/input_file.h"
#include "onnxscope/kernels/convert.h"
#include "onnxscope/kernels/families.h"
#include "onnxscope/kernels/simd/gemm.h"
#include "onnxscope/kernels/strided.h"
#include "onnxscope/parallel/parallel_for.h"

namespace onnxscope {
namespace {

ProductGeometry::Operand operand_of(const Tensor& tensor, OperandLayout layout, const Dims& own_batch,
                                    const Dims& batch, int64_t rows, int64_t columns) {
  const bool transposed = layout.transposed && tensor.rank() > 1;
  const int64_t line = transposed ? rows : columns;
  ProductGeometry::Operand operand{{}, rows * columns, line, transposed};
  if (layout.batch_in_middle && tensor.rank() > 2) {
    operand.matrix_stride = line;
    operand.stride = line * number_of(product(own_batch));
  }
  const StridedLoop loop = StridedLoop::broadcasting({*to_constants(batch), *to_constants(own_batch)});
  loop.run(0, loop.size(), [&](const StridedLoop::Offsets& at, int64_t length) {
    for (int64_t i = 0; i < length; ++i) operand.matrices.push_back(at[1] + i * loop.step(1));
  });
  return operand;
}

// A constant right-hand matrix. It is read where it lies until a second product of several rows shows that packing
// will pay, so that neither the first result nor a model that takes one row at a time waits for it. One of 16 bits is
// never packed, which would double its size.
class ProductWeights {
 public:
  explicit ProductWeights(Tensor weights) : source_(std::move(weights)) {}

  // Returns what keeps the operand's memory alive.
  std::shared_ptr<void> lend_to(simd::Gemm& product, const ProductGeometry::Operand& b) {
    std::unique_lock lock(mutex_);
    if (bit_width(source_.type()) == 16) {
      product.b =
          simd::HalfMatrix{source_.data<uint16_t>(), b.stride, b.transposed, source_.type() == DataType::kBfloat16};
      return nullptr;
    }
    const simd::Matrix matrix{source_.data<float>(), b.stride, b.transposed};
    if (product.m > 1 && product.n > 1 && ++tall_products_ == 2) {
      lock.unlock();  // other threads go on with the source meanwhile
      simd::PackedMatrix packed(matrix, product.k, product.n);
      release_mapped_pages(source_.bytes());
      lock.lock();
      packed_ = std::move(packed);
      source_ = {};
    }
    product.b = matrix;
    if (packed_) product.b = &*packed_;
    return source_.storage();
  }

 private:
  ForkSafeMutex mutex_;
  Tensor source_;
  int64_t tall_products_ = 0;
  std::optional<simd::PackedMatrix> packed_;
};

// alpha * a * b + beta * c, where only Gemm has a c.
struct ProductTerms {
  ProductTerms(const KernelSetup& setup, bool takes_c)
      : alpha(setup.attributes().real("alpha", 1)),
        beta(takes_c ? setup.attributes().real("beta", 1) : 0),
        has_c(takes_c && setup.has_input(2) && beta != 0) {}

  float alpha, beta;
  bool has_c;
};

class FloatProduct {
 public:
  FloatProduct(KernelSetup& setup, Fused fused, ProductTerms terms)
      : geometry_(setup.attributes()), fused_(std::move(fused)), terms_(terms) {
    // Widening in every call pays by sparing memory and its time, and small matrices are found in a cache anyway.
    constexpr int64_t kMostWidenedForGood = 256 * 1024;
    const Tensor* weights = setup.constant(1);
    if (weights == nullptr || weights->rank() != 2) return;
    setup.mark_packed(1);
    const bool widens = weights->type() != DataType::kFloat32 && weights->size() <= kMostWidenedForGood;
    weights_.emplace(widens ? convert(*weights, DataType::kFloat32) : *weights);
  }

  void operator()(KernelCall& call) {
    const Tensor &a = call.input(0), &b = call.input(1);
    Tensor& y = call.output(0);
    if (y.size() == 0) return;
    const auto plan = geometry_.plan(a, b);
    simd::Gemm first{plan->m, plan->n, plan->k, {}, {}, y.mutable_data<float>(), plan->n, epilogue_for(call, plan->n)};
    const std::shared_ptr<void> alive = weights_ ? weights_->lend_to(first, plan->b) : nullptr;
    simd::gemm_batch(plan->count, [&](int64_t i) {
      simd::Gemm product = first;
      product.a = {a.data<float>() + plan->a.element(i, 0, 0), plan->a.stride, plan->a.transposed};
      if (!weights_)
        product.b = simd::Matrix{b.data<float>() + plan->b.element(i, 0, 0), plan->b.stride, plan->b.transposed};
      product.c += i * plan->m * plan->n;
      product.epilogue.residual = simd::advance(first.epilogue.residual, i * plan->m * plan->n);
      return product;
    });
  }

 private:
  simd::Epilogue epilogue_for(const KernelCall& call, int64_t n) const {
    const Tensor* c = terms_.has_c ? &call.input(2) : nullptr;
    const bool is_bias = c && terms_.beta == 1 && c->size() == n && (c->rank() == 0 || c->dim(-1) == n);
    const ChannelTerms channels(fused_, is_bias ? c->data<float>() : nullptr, n);
    simd::Epilogue epilogue{.scale = terms_.alpha,
                            .column_bias = channels.shift,
                            .residual = floats_or_null(call, fused_.residual),
                            .activation = fused_.activation,
                            .column_scale = channels.scale};
    if (!c || is_bias) return epilogue;

    // Any other c starts the sum, in the output.
    Tensor& y = call.output(0);
    broadcast_into(*c, y);
    auto* start = y.mutable_data<float>();
    simd::scale_shift(start, terms_.beta, 0, start, y.size());
    for (int64_t i = 0; channels.scale && i < y.size(); i += n)
      simd::binary(simd::Binary::kMul, start + i, channels.scale, start + i, n);
    if (epilogue.residual) simd::binary(simd::Binary::kAdd, start, epilogue.residual, start, y.size());
    epilogue.residual = start;
    return epilogue;
  }

  ProductGeometry geometry_;
  Fused fused_;
  ProductTerms terms_;
  std::optional<ProductWeights> weights_;
};

// For float64, and for integers, which are widened to 64 bits and wrap around.
template <class T>
class PlainProduct {
 public:
  PlainProduct(const KernelSetup& setup, ProductTerms terms) : geometry_(setup.attributes()), terms_(terms) {}

  void operator()(KernelCall& call) const {
    Tensor& y = call.output(0);
    if (y.size() == 0) return;
    const auto plan = geometry_.plan(call.input(0), call.input(1));
    terms_.has_c ? broadcast_into(call.input(2), y) : fill_zero(y);
    const T *a = call.input(0).data<T>(), *b = call.input(1).data<T>();
    const int64_t n = plan->n, step = plan->b.transposed ? plan->b.stride : 1;
    parallel_for("plain product", plan->count * plan->m, ceil_div(32768, n * plan->k + 1),
                 [&](int64_t begin, int64_t end) {
                   for (int64_t row = begin; row < end; ++row) {
                     T* sums = y.mutable_data<T>() + row * n;
                     for (int64_t j = 0; j < n; ++j) sums[j] *= factor(terms_.beta);
                     for (int64_t k = 0; k < plan->k; ++k) {
                       const T left = factor(terms_.alpha) * a[plan->a.element(row / plan->m, row % plan->m, k)];
                       const T* right = b + plan->b.element(row / plan->m, k, 0);
                       for (int64_t j = 0; j < n; ++j) sums[j] += left * right[j * step];
                     }
                   }
                 });
  }

 private:
  static T factor(float value) {
    return std::is_integral_v<T> ? static_cast<T>(static_cast<int64_t>(value)) : static_cast<T>(value);
  }

  ProductGeometry geometry_;
  ProductTerms terms_;
};

Kernel make_product(KernelSetup& setup, const Fused& fused, bool takes_c) {
  using enum DataType;
  require_one_type(setup, takes_c ? 3 : 2, fused,
                   {kFloat32, kFloat16, kBfloat16, kFloat64, kInt32, kInt64, kUint32, kUint64});
  const ProductTerms terms(setup, takes_c && fused.residual != 2);
  if (setup.type(0) == kFloat64) return shared_kernel<PlainProduct<double>>(setup, terms);
  if (is_integer(setup.type(0))) {
    for (const float factor : {terms.alpha, terms.beta}) {
      if (!(std::abs(factor) < 0x1p31F) || factor != std::trunc(factor))
        unsupported("no kernel scales integers by {}", factor);
    }
    const ComputeType widened = [](DataType type) { return bit_width(type) == 64 ? type : kInt64; };
    return computing_in(widened, setup, shared_kernel<PlainProduct<uint64_t>>(setup, terms));
  }
  Kernel kernel = shared_kernel<FloatProduct>(setup, fused, terms);
  return in_float32(setup, std::move(kernel));
}

Kernel make_fused_gemm(KernelSetup& setup) {
  const Attributes& attributes = setup.attributes();
  attributes.ignore({"activation_gamma"});
  return make_gemm(setup, {.activation = named_activation(attributes, attributes.real("activation_alpha", 0),
                                                          attributes.real("activation_beta", 0))});
}

// The tokens that chose a group are gathered, so that its weights are read once.
Kernel make_grouped_matmul(KernelSetup& setup) {
  using enum DataType;
  require_one_type(setup, 2, {}, {kFloat32, kFloat16, kBfloat16});
  setup.require_type(2, {kInt32, kInt64});
  setup.require_type(3, {setup.type(0)});
  const bool transposed = setup.attributes().flag("transB");
  return in_float32(setup, [=](KernelCall& call) {
    const Tensor &x = call.input(0), &weights = call.input(1), &indices = call.input(2);
    Tensor& y = call.output(0);
    const int64_t k = x.dim(1), n = y.dim(2);
    std::map<int64_t, std::vector<int64_t>> choosers;
    for (int64_t i = 0; i < indices.size(); ++i) choosers[indices.int_at(i)].push_back(i);
    for (const auto& [group, rows] : choosers) {
      require(group >= 0 && group < weights.dim(0), "there is no group {} among {}", group, weights.dim(0));
      const int64_t m = std::ssize(rows);
      thread_local simd::Scratch gathered, results;
      float *a = gathered.get<float>(m * k), *c = results.get<float>(m * n);
      for (int64_t i = 0; i < m; ++i) std::copy_n(x.data<float>() + rows[i] / y.dim(1) * k, k, a + i * k);
      simd::gemm({m,
                  n,
                  k,
                  {a, k},
                  simd::Matrix{weights.data<float>() + group * k * n, weights.dim(2), transposed},
                  c,
                  n,
                  {.column_bias = simd::advance(floats_or_null(call, 3), group * n)}});
      for (int64_t i = 0; i < m; ++i) std::copy_n(c + i * n, n, y.mutable_data<float>() + rows[i] * n);
    }
  });
}

}  // namespace

std::shared_ptr<const ProductGeometry::Plan> ProductGeometry::plan(const Tensor& a, const Tensor& b) const {
  return plans_.get(a.shape(), b.shape(), [&] {
    const ProductShape shape(to_dims(a.shape()), a_, to_dims(b.shape()), b_);
    Plan made{number_of(product(shape.batch)), number_of(shape.m), number_of(shape.n), number_of(shape.k)};
    const bool tall = product(shape.b_batch) == 1 && !a_.transposed && !a_.batch_in_middle;
    if (tall) made.m *= std::exchange(made.count, 1);
    const Dims none;
    made.a = operand_of(a, a_, tall ? none : shape.a_batch, tall ? none : shape.batch, made.m, made.k);
    made.b = operand_of(b, b_, tall ? none : shape.b_batch, tall ? none : shape.batch, made.k, made.n);
    return made;
  });
}

Kernel make_matmul(KernelSetup& setup, const Fused& fused) { return make_product(setup, fused, false); }

Kernel make_gemm(KernelSetup& setup, const Fused& fused) {
  setup.attributes().ignore({"broadcast", "beta"});
  return make_product(setup, fused, true);
}

void add_matmul_kernels(KernelTable& table) {
  const auto matmul = [](KernelSetup& setup) { return make_matmul(setup, {}); };
  table.add({kOnnx, "MatMul", matmul});
  table.add({kOnnx, "Gemm", [](KernelSetup& setup) { return make_gemm(setup, {}); }});
  table.add({kOnnx, "GroupedMatMul", make_grouped_matmul});
  table.add({kMicrosoft, "FusedMatMul", matmul});
  table.add({kMicrosoft, "TransposeMatMul", matmul});
  table.add({kMicrosoft, "FusedGemm", make_fused_gemm});
  table.add({kMicrosoft, "GemmFastGelu",
             [](KernelSetup& setup) { return make_gemm(setup, {.activation = {simd::Unary::kGeluTanh}}); }});
}

}  // namespace onnxscope
