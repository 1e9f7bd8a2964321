#pragma once

#include <cstdint>
#include <vector>

namespace onnxscope {

// std::complex checks every product for infinities, in a call.
struct Complex {
  Complex conjugate() const { return {real, -imaginary}; }

  friend Complex operator+(Complex a, Complex b) { return {a.real + b.real, a.imaginary + b.imaginary}; }
  friend Complex operator-(Complex a, Complex b) { return {a.real - b.real, a.imaginary - b.imaginary}; }
  friend Complex operator*(Complex a, Complex b) {
    return {a.real * b.real - a.imaginary * b.imaginary, a.real * b.imaginary + a.imaginary * b.real};
  }

  double real = 0, imaginary = 0;
};

// The forward transform of one length, in n log n steps for any n.
class FourierTransform {
 public:
  explicit FourierTransform(int64_t length);

  // In place. The signal needs room for workspace() elements.
  void operator()(Complex* signal) const;
  int64_t workspace() const { return padded_; }

 private:
  void transform_power_of_two(Complex* signal) const;

  int64_t length_, padded_;
  std::vector<Complex> roots_;
  std::vector<Complex> chirp_, chirp_spectrum_;  // where the length is not a power of two
};

}  // namespace onnxscope
