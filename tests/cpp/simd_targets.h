#pragma once

#include <gmock/gmock.h>

#include <cstdint>
#include <random>
#include <vector>

#include "onnxscope/kernels/simd/targets.h"

#include <hwy/targets.h>

namespace onnxscope::simd {

// Runs each test on every instruction set that is compiled in and that this machine has.
class OnEveryTarget : public testing::TestWithParam<int64_t> {
 protected:
  void SetUp() override { hwy::SetSupportedTargetsForTest(GetParam()); }
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }

  std::vector<float> random_floats(int64_t size, float bound = 1) {
    std::vector<float> values(size);
    for (float& value : values) value = std::uniform_real_distribution<float>(-bound, bound)(random_);
    return values;
  }

  int64_t random_below(int64_t bound) { return static_cast<int64_t>(random_() % bound); }

 private:
  std::mt19937 random_{1};
};

#define ON_EVERY_TARGET(suite)                                                                  \
  INSTANTIATE_TEST_SUITE_P(Simd, suite, testing::ValuesIn(hwy::SupportedAndGeneratedTargets()), \
                           [](const auto& target) { return hwy::TargetName(target.param); })

}  // namespace onnxscope::simd
