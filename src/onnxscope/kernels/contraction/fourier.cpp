#include "onnxscope/kernels/contraction/fourier.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "onnxscope/base/error.h"

// Other lengths than powers of two become a convolution with a chirp, by Bluestein's method.
namespace onnxscope {
namespace {

constexpr int64_t kLongestTransform = int64_t{1} << 26;

Complex clockwise(int64_t steps, int64_t steps_in_a_turn) {
  const double angle = -2 * std::numbers::pi * static_cast<double>(steps) / static_cast<double>(steps_in_a_turn);
  return {std::cos(angle), std::sin(angle)};
}

}  // namespace

FourierTransform::FourierTransform(int64_t length) : length_(length) {
  if (length > kLongestTransform) {
    fail(ErrorKind::kLimit, "a transform of length {} passes the limit of {}", length, kLongestTransform);
  }
  const auto size = static_cast<uint64_t>(length);
  padded_ = static_cast<int64_t>(std::has_single_bit(size) ? size : std::bit_ceil(2 * size - 1));
  for (int64_t i = 0; i < padded_ / 2; ++i) roots_.push_back(clockwise(i, padded_));
  if (padded_ == length) return;

  chirp_spectrum_.resize(padded_);
  for (int64_t i = 0; i < length; ++i) {
    chirp_.push_back(clockwise(i * i % (2 * length), 2 * length));
    chirp_spectrum_[i] = chirp_spectrum_[(padded_ - i) % padded_] =
        chirp_[i].conjugate() * Complex{1 / static_cast<double>(padded_)};
  }
  transform_power_of_two(chirp_spectrum_.data());
}

void FourierTransform::operator()(Complex* signal) const {
  if (chirp_.empty()) return transform_power_of_two(signal);
  for (int64_t i = 0; i < length_; ++i) signal[i] = signal[i] * chirp_[i];
  std::fill(signal + length_, signal + padded_, Complex{});
  transform_power_of_two(signal);
  // Between two conjugations, the forward transform is the inverse.
  for (int64_t i = 0; i < padded_; ++i) signal[i] = (signal[i] * chirp_spectrum_[i]).conjugate();
  transform_power_of_two(signal);
  for (int64_t i = 0; i < length_; ++i) signal[i] = signal[i].conjugate() * chirp_[i];
}

void FourierTransform::transform_power_of_two(Complex* signal) const {
  for (int64_t i = 1, reversed = 0; i < padded_; ++i) {
    int64_t bit = padded_ / 2;
    for (; (reversed & bit) != 0; bit /= 2) reversed ^= bit;
    reversed |= bit;
    if (i < reversed) std::swap(signal[i], signal[reversed]);
  }
  for (int64_t half = 1, step = padded_ / 2; half < padded_; half *= 2, step /= 2) {
    for (Complex* part = signal; part < signal + padded_; part += 2 * half) {
      for (int64_t i = 0; i < half; ++i) {
        const Complex turned = part[half + i] * roots_[i * step];
        part[half + i] = part[i] - turned;
        part[i] = part[i] + turned;
      }
    }
  }
}

}  // namespace onnxscope
