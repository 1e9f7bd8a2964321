#include "onnxscope/ops/signal.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "onnxscope/kernels/contraction/fourier.h"
#include "onnxscope/kernels/convert.h"
#include "onnxscope/kernels/families.h"
#include "onnxscope/kernels/real_kernel.h"
#include "onnxscope/kernels/simd/scratch.h"
#include "onnxscope/kernels/strided.h"
#include "onnxscope/ops/rules.h"

namespace onnxscope {
namespace {

Complex read_sample(const double* at, int64_t parts) { return {at[0], parts == 2 ? at[1] : 0}; }

void write_sample(Complex sample, double* at, int64_t parts) {
  at[0] = sample.real;
  if (parts == 2) at[1] = sample.imaginary;
}

Complex* transform_workspace(const FourierTransform& transform) {
  thread_local simd::Scratch scratch;
  return scratch.get<Complex>(transform.workspace());
}

// The inverse is the forward transform between two conjugations.
void discrete_fourier_transform(const KernelCall& call, const DftAttributes& attributes) {
  const Tensor& x = call.input(0);
  Tensor& y = call.output(0);
  const int64_t axis = normalize_axis(call.has_input(2) ? call.input(2).int_at(0) : attributes.axis, x.rank());
  const AxisSplit from(x.shape(), axis), to(y.shape(), axis);
  const int64_t from_parts = x.dim(-1), to_parts = y.dim(-1), lines = to.inner / to_parts;
  const int64_t length = call.has_input(1) ? call.input(1).int_at(0) : attributes.inverse ? to.extent : from.extent;
  const FourierTransform transform(length);
  for_each_row("dft", to.outer * lines, 64 * length, [&](int64_t line) {
    const double* source = x.data<double>() + line / lines * from.extent * from.inner + line % lines * from_parts;
    Complex* signal = transform_workspace(transform);
    for (int64_t i = 0; i < length; ++i) {
      const bool mirrored = attributes.gives_real() && i > length / 2;
      const int64_t at = mirrored ? length - i : i;
      const Complex sample = at < from.extent ? read_sample(source + at * from.inner, from_parts) : Complex{};
      signal[i] = attributes.inverse != mirrored ? sample.conjugate() : sample;
    }
    transform(signal);
    double* result = y.mutable_data<double>() + line / lines * to.extent * to.inner + line % lines * to_parts;
    const Complex share{1 / static_cast<double>(length)};
    for (int64_t i = 0; i < to.extent; ++i) {
      write_sample(attributes.inverse ? signal[i].conjugate() * share : signal[i], result + i * to.inner, to_parts);
    }
  });
}

Kernel make_dft(KernelSetup& setup) {
  for (const int i : {1, 2}) setup.require_type(i, {DataType::kInt64, DataType::kInt32});
  return [attributes = DftAttributes(setup.attributes(), setup.opset())](KernelCall& call) {
    discrete_fourier_transform(call, attributes);
  };
}

void short_time_fourier_transform(KernelCall& call) {
  const Tensor& x = call.input(0);
  Tensor& y = call.output(0);
  const Tensor* window = call.optional_input(2);
  const int64_t length = window != nullptr ? window->size() : call.has_input(3) ? call.input(3).int_at(0) : x.dim(1);
  const int64_t parts = x.rank() == 3 ? x.dim(2) : 1, step = call.input(1).int_at(0), frames = y.dim(1),
                bins = y.dim(2);
  const FourierTransform transform(length);
  for_each_row("stft", y.dim(0) * frames, 64 * length, [&](int64_t frame) {
    const double* source = x.data<double>() + (frame / frames * x.dim(1) + frame % frames * step) * parts;
    Complex* signal = transform_workspace(transform);
    for (int64_t i = 0; i < length; ++i) {
      signal[i] = read_sample(source + i * parts, parts) * Complex{window != nullptr ? window->data<double>()[i] : 1};
    }
    transform(signal);
    for (int64_t i = 0; i < bins; ++i) write_sample(signal[i], y.mutable_data<double>() + (frame * bins + i) * 2, 2);
  });
}

Kernel make_stft(KernelSetup& setup) {
  for (const int i : {1, 3}) setup.require_type(i, {DataType::kInt64, DataType::kInt32});
  setup.attributes().ignore({"onesided"});
  return short_time_fourier_transform;
}

// The weights of 1, -cos(x) and cos(2x).
std::array<double, 3> window_terms(const KernelSetup& setup) {
  if (setup.node().is("HannWindow")) return {0.5, 0.5, 0};
  if (setup.node().is("BlackmanWindow")) return {0.42, 0.5, 0.08};
  if (setup.opset() < 29) return {25.0 / 46, 21.0 / 46, 0};
  return {setup.attributes().real("alpha", 0.54F), setup.attributes().real("beta", 0.46F), 0};
}

Kernel make_window_function(KernelSetup& setup) {
  setup.attributes().ignore({"output_datatype"});
  return [terms = window_terms(setup), periodic = setup.attributes().flag("periodic", true)](KernelCall& call) {
    Tensor window(DataType::kFloat64, call.output(0).shape());
    const auto period = static_cast<double>(window.size() - (periodic ? 0 : 1));
    for (int64_t i = 0; i < window.size(); ++i) {
      const double angle = 2 * std::numbers::pi * static_cast<double>(i) / period;
      window.mutable_data<double>()[i] = terms[0] - terms[1] * std::cos(angle) + terms[2] * std::cos(2 * angle);
    }
    convert(window, call.output(0));
  };
}

// Each band is a triangle over whole bins, from the centre of the band below to that of the band above.
void mel_weight_matrix(KernelCall& call) {
  constexpr double kKneeHertz = 700;
  Tensor weights(DataType::kFloat64, call.output(0).shape());
  const int64_t bands = weights.dim(1);
  const double low = std::log1p(call.input(3).double_at(0) / kKneeHertz);
  const double step = (std::log1p(call.input(4).double_at(0) / kKneeHertz) - low) / static_cast<double>(bands + 2);
  const auto edge = [&](int64_t index) {
    const double hertz = kKneeHertz * std::expm1(low + static_cast<double>(index) * step);
    return std::floor((call.input(1).double_at(0) + 1) * hertz / call.input(2).double_at(0));
  };
  for (int64_t band = 0; band < bands && weights.size() > 0; ++band) {
    const double left = edge(band), center = edge(band + 1), right = edge(band + 2);
    for (int64_t bin = 0; bin < weights.dim(0); ++bin) {
      const auto x = static_cast<double>(bin);
      const double height = x < center ? (x - left) / (center - left) : (right - x) / (right - center);
      weights.mutable_data<double>()[bin * bands + band] = x == center ? 1 : std::fmax(height, 0);
    }
  }
  convert(weights, call.output(0));
}

Kernel make_mel_weight_matrix(KernelSetup& setup) {
  setup.attributes().ignore({"output_datatype"});
  return mel_weight_matrix;
}

}  // namespace

void add_signal_kernels(KernelTable& table) {
  table.add(computed_in_float64({kOnnx, "DFT", make_dft}, inputs_at(1, 2)));
  table.add(computed_in_float64({kOnnx, "STFT", make_stft}, inputs_at(1, 3)));
  for (const std::string_view name : {"HannWindow", "HammingWindow", "BlackmanWindow"}) {
    table.add({kOnnx, name, make_window_function});
  }
  table.add({kOnnx, "MelWeightMatrix", make_mel_weight_matrix});
}

}  // namespace onnxscope
