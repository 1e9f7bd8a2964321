#include <algorithm>
#include <cmath>
#include <mutex>
#include <numbers>
#include <random>

#include "onnxscope/base/os/fork.h"
#include "onnxscope/kernels/families.h"
#include "onnxscope/kernels/numeric.h"
#include "onnxscope/kernels/strided.h"

namespace onnxscope {
namespace {

Kernel filling_with(const Tensor& value) {
  require(value.size() == 1, "the value must be one element, not {}", value.size());
  return [scalar = value.reshaped({})](KernelCall& call) { broadcast_into(scalar, call.output(0)); };
}

Kernel make_constant_of_shape(KernelSetup& setup) {
  return filling_with(setup.attributes().has("value") ? setup.attributes().tensor("value")
                                                      : Tensor::from_doubles({{0}}, {}));
}

Kernel make_constant_fill(KernelSetup& setup) {
  const Attributes& attributes = setup.attributes();
  attributes.ignore({"shape", "extra_shape", "input_as_shape"});
  return filling_with(
      Tensor::from_doubles({{attributes.real("value", 0)}}, {}, attributes.type("dtype", DataType::kFloat32)));
}

Kernel make_given_tensor_fill(KernelSetup& setup) {
  setup.attributes().ignore({"shape", "extra_shape", "input_as_shape"});
  const std::vector<float>& values = setup.attributes().reals("values");
  const Tensor given = Tensor::from_doubles(std::vector<double>(values.begin(), values.end()), {std::ssize(values)});
  return [given](KernelCall& call) { convert(given, call.output(0)); };
}

Kernel make_range(KernelSetup& setup) {
  require_same_types(setup);
  if (setup.attributes().type("stash_type", DataType::kFloat32) != DataType::kFloat32 &&
      is_narrow_float(setup.type(0))) {
    unsupported("a half-precision Range is computed only in float32");
  }
  return arithmetic_kernel(setup, 0, []<class T>(T) -> Kernel {
    return [](KernelCall& call) {
      const T start = *call.input(0).data<T>();
      const T delta = *call.input(2).data<T>();
      Tensor& y = call.output(0);
      for (int64_t i = 0; i < y.size(); ++i) y.mutable_data<T>()[i] = kPlus(start, kTimes(static_cast<T>(i), delta));
    };
  });
}

Kernel make_eye_like(KernelSetup& setup) {
  const Tensor one = Tensor::from_doubles({{1}}, {}, setup.attributes().type("dtype", setup.type(0)));
  return [one, diagonal = setup.attributes().integer("k", 0)](KernelCall& call) {
    Tensor& y = call.output(0);
    const int64_t k = std::clamp(diagonal, -y.dim(0), y.dim(1));
    const int64_t row = std::max<int64_t>(-k, 0);
    const int64_t column = std::max<int64_t>(k, 0);
    fill_zero(y);
    Copier(one, y)(row * y.dim(1) + column, 0, std::min(y.dim(0) - row, y.dim(1) - column), y.dim(1) + 1, 0);
  };
}

// One stream of numbers for a node, which goes on from call to call. A seed gives the stream of NumPy's RandomState.
class RandomStream {
 public:
  explicit RandomStream(std::optional<int64_t> seed)
      : engine_(seed ? static_cast<uint32_t>(*seed) : std::random_device()()) {}

  // Sets each element of `y` to `draw(index)`, which may call uniform().
  void fill(Tensor& y, FunctionRef<double(int64_t)> draw) {
    Tensor drawn(DataType::kFloat64, y.shape());
    {
      const std::scoped_lock lock(mutex_);
      for (int64_t i = 0; i < y.size(); ++i) drawn.mutable_data<double>()[i] = draw(i);
    }
    convert(drawn, y);
  }

  double uniform() {
    const uint64_t high = engine_() >> 5;
    return static_cast<double>(high << 26 | engine_() >> 6) * 0x1p-53;
  }

  double normal() {
    const double radius = std::sqrt(-2 * std::log(1 - uniform()));
    return radius * std::cos(2 * std::numbers::pi * uniform());
  }

 private:
  ForkSafeMutex mutex_;
  std::mt19937 engine_;
};

std::shared_ptr<RandomStream> stream_for(const KernelSetup& setup) {
  const Attributes& attributes = setup.attributes();
  attributes.ignore({"dtype", "shape", "sample_size"});
  if (!attributes.has("seed")) return std::make_shared<RandomStream>(std::nullopt);
  if (setup.node().is("Dropout")) return std::make_shared<RandomStream>(attributes.integer("seed"));
  return std::make_shared<RandomStream>(Tensor::from_doubles({{attributes.real("seed")}}, {}).int_at(0));
}

Kernel make_random_normal(KernelSetup& setup) {
  const Attributes& attributes = setup.attributes();
  return [stream = stream_for(setup), mean = attributes.real("mean", 0),
          scale = attributes.real("scale", 1)](KernelCall& call) {
    stream->fill(call.output(0), [&](int64_t) { return mean + scale * stream->normal(); });
  };
}

Kernel make_random_uniform(KernelSetup& setup) {
  const Attributes& attributes = setup.attributes();
  return [stream = stream_for(setup), low = attributes.real("low", 0),
          high = attributes.real("high", 1)](KernelCall& call) {
    stream->fill(call.output(0), [&](int64_t) { return low + (high - low) * stream->uniform(); });
  };
}

Kernel make_bernoulli(KernelSetup& setup) {
  return [stream = stream_for(setup)](KernelCall& call) {
    stream->fill(call.output(0), [&](int64_t i) { return stream->uniform() < call.input(0).double_at(i) ? 1.0 : 0.0; });
  };
}

// The largest of the logits, after each is given Gumbel noise, is a sample from their softmax.
Kernel make_multinomial(KernelSetup& setup) {
  return [stream = stream_for(setup)](KernelCall& call) {
    const Tensor logits = convert(call.input(0), DataType::kFloat64);
    Tensor& y = call.output(0);
    require(logits.dim(1) > 0 || y.size() == 0, "there is no class to draw");
    std::vector<double> noisy(y.size() > 0 ? logits.dim(1) : 0);
    stream->fill(y, [&](int64_t i) {
      const double* logit = logits.data<double>() + i / y.dim(1) * logits.dim(1);
      for (double& score : noisy) score = *logit++ - std::log(-std::log(stream->uniform()));
      return static_cast<double>(std::ranges::max_element(noisy) - noisy.begin());
    });
  };
}

void drop_at_random(KernelCall& call, double ratio, RandomStream& stream) {
  require(ratio > 0 && ratio < 1, "the ratio must lie in [0, 1), not {}", ratio);
  const Tensor& x = call.input(0);
  Tensor mask(DataType::kBool, x.shape());
  stream.fill(call.output(0), [&](int64_t i) {
    const bool kept = mask.mutable_data<bool>()[i] = stream.uniform() >= ratio;
    return kept ? x.double_at(i) / (1 - ratio) : 0;
  });
  if (call.has_output(1)) convert(mask, call.output(1));
}

// Only the training_mode input turns it on: a model from before that input is run for inference.
Kernel make_dropout(KernelSetup& setup) {
  setup.attributes().ignore({"ratio", "is_test", "seed"});
  return [stream = setup.has_input(2) ? stream_for(setup) : nullptr](KernelCall& call) {
    const double ratio = call.has_input(1) ? call.input(1).double_at(0) : 0.5;
    if (stream && call.input(2).int_at(0) != 0 && ratio != 0) return drop_at_random(call, ratio, *stream);
    convert(call.input(0), call.output(0));
    if (Tensor* mask = call.optional_output(1)) broadcast_into(Tensor::from_doubles({{1}}, {}, mask->type()), *mask);
  };
}

}  // namespace

void add_generator_kernels(KernelTable& table) {
  table.add({kOnnx, "ConstantOfShape", make_constant_of_shape});
  table.add({kOnnx, "ConstantFill", make_constant_fill});
  table.add({kOnnx, "GivenTensorFill", make_given_tensor_fill});
  table.add({kOnnx, "Range", make_range});
  table.add({kOnnx, "EyeLike", make_eye_like});
  table.add({kOnnx, "RandomNormal", make_random_normal});
  table.add({kOnnx, "RandomNormalLike", make_random_normal});
  table.add({kOnnx, "RandomUniform", make_random_uniform});
  table.add({kOnnx, "RandomUniformLike", make_random_uniform});
  table.add({kOnnx, "Bernoulli", make_bernoulli});
  table.add({kOnnx, "Multinomial", make_multinomial});
  table.add({kOnnx, "Dropout", make_dropout, Aliasing::kInPlace});
}

}  // namespace onnxscope
