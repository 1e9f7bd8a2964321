#include "onnxscope/commands/sweep.h"

#include <gtest/gtest.h>

#include <map>
#include <string>

#include "onnxscope/machine/roofline.h"

namespace onnxscope {
namespace {

Report report_with_times(double conv_us, double resize_us) {
  const double total_us = conv_us + resize_us;
  return {.latency = Report::Latency{.runs = 10, .median_us = total_us, .p90_us = total_us},
          .kernels = {{.name = "conv", .calls = 1, .median_us = conv_us},
                      {.name = "resize", .calls = 1, .median_us = resize_us}}};
}

// From 1 to 4, where the first point takes 8 ms in one kernel and 4 ms in the other.
std::map<std::string, double> sweep_savings(const std::string& parameter, double conv_us, double resize_us) {
  const Report report = sweep({parameter, {4, 1}}, [&](int64_t value) {
    return value == 1 ? report_with_times(8000, 4000) : report_with_times(conv_us, resize_us);
  });
  std::map<std::string, double> savings;
  for (const Report::Finding& finding : report.findings) savings[finding.kind] = *finding.saving_us;
  return savings;
}

using SweepSavings = std::map<std::string, double>;

TEST(Sweep, FindsNothingWhereEverythingScales) {
  EXPECT_EQ(sweep_savings("threads", 2100, 1100), SweepSavings());
  EXPECT_EQ(sweep_savings("batch", 30000, 16000), SweepSavings());
}

TEST(Sweep, FindsTheKernelThatStopsScaling) {
  EXPECT_EQ(sweep_savings("threads", 2100, 4000), (SweepSavings{{"stops-scaling", 3000}}));
  EXPECT_EQ(sweep_savings("batch", 30000, 40000), (SweepSavings{{"stops-scaling", 24000}}));
}

TEST(Sweep, FindsThatMoreThreadsAreSlower) {
  EXPECT_EQ(sweep_savings("threads", 12000, 6000).at("more-threads-slower"), 6000);
  EXPECT_FALSE(sweep_savings("threads", 8100, 4000).contains("more-threads-slower"));
}

TEST(Roofline, CountsTheArithmeticThatWasExecuted) {
  Report report{
      .machine = Report::Machine{.peaks = {{.dtype = "float32", .gflops = 100}}, .bandwidths = {{.gbps = 10}}},
      .kernels = {{.median_us = 10'000,
                   .macs = 900'000'000,
                   .executed_macs = 400'000'000,
                   .flops = 1'800'000'000,
                   .bytes = 10'000'000,
                   .gbps = 1}}};
  apply_roofline(report);
  EXPECT_DOUBLE_EQ(*report.kernels[0].roof_fraction, 0.8);
}

}  // namespace
}  // namespace onnxscope
