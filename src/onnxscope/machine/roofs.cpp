#include "onnxscope/machine/roofs.h"

#include <fmt/format.h>

#include <algorithm>

namespace onnxscope {
namespace {

bool is_narrow_integer(DataType type) { return (is_integer(type) || type == DataType::kBool) && bit_width(type) <= 16; }

// The types whose instructions could do this one's arithmetic, apart from float32, to which all can be widened.
std::vector<DataType> types_that_serve(DataType type) {
  if (is_narrow_integer(type)) return {type, DataType::kInt8};
  if (is_floating(type) && bit_width(type) < 16) return {type, DataType::kFloat16, DataType::kBfloat16};
  return {type};
}

}  // namespace

Roofs::Roofs(const Report::Machine& machine, Report::Count threads)
    : machine_(machine),
      all_threads_(static_cast<double>(std::max<int64_t>(machine.threads, 1))),
      threads_(threads > 0 ? std::min(static_cast<double>(*threads), all_threads_) : all_threads_) {
  if (machine.curve.empty()) {
    add_levels();
  } else {
    add_curve();
  }
}

void Roofs::add_curve() {
  for (const Report::Machine::CurvePoint& point : machine_.curve) {
    const double depth = &point == &machine_.curve.front() ? 0 : static_cast<double>(point.bytes);
    add_step(reading_, depth, 1, point.read_gbps_one_thread, point.read_gbps);
    // A kernel may read more than it writes, or less, so it gets the better of the two rates.
    add_step(moving_, depth, 1, std::max(point.read_gbps_one_thread, point.copy_gbps_one_thread),
             std::max(point.read_gbps, point.copy_gbps));
  }
}

// Each thread has its own of every cache but the last.
void Roofs::add_levels() {
  const std::vector<Report::Machine::Bandwidth>& levels = machine_.bandwidths;
  for (size_t i = 0; i < levels.size() && (i == 0 || levels[i - 1].bytes); ++i) {
    const double depth = i == 0 ? 0 : static_cast<double>(std::max<int64_t>(*levels[i - 1].bytes, 0));
    add_step(reading_, depth, i + 1 < levels.size() ? all_threads_ : 1, levels[i].gbps_one_thread, levels[i].gbps);
  }
  moving_ = reading_;
}

// Where only one rate is stated: one thread might take all of the bandwidth, and many might not hinder each other.
void Roofs::add_step(Stairs& stairs, double depth, double copies, Report::Measure one, Report::Measure all) const {
  if (!one && !all) return;
  stairs.one_thread.push_back({depth, one ? *one : *all});
  stairs.all_threads.push_back({depth * copies, all ? *all : *one * all_threads_});
}

// Some of the threads are no faster than all of them, and each is no faster at its share than if it were alone.
double Roofs::shared_us(double one_thread_us, double one_share_us, double all_threads_us) const {
  if (threads_ == 1 && all_threads_ > 1) return one_thread_us;
  return std::min(one_thread_us, threads_ == all_threads_ ? all_threads_us : std::max(one_share_us, all_threads_us));
}

double Roofs::time_on(const Stairs& stairs, double bytes) const {
  const auto us = [](const std::vector<Step>& steps, double amount) {
    double longest_ns = 0;
    for (const Step& step : steps) longest_ns = std::max(longest_ns, (amount - step.depth) / step.gbps);
    return longest_ns / 1e3;
  };
  return shared_us(us(stairs.one_thread, bytes), us(stairs.one_thread, bytes / threads_),
                   us(stairs.all_threads, bytes));
}

double Roofs::reading_us(double bytes) const { return time_on(reading_, bytes); }

double Roofs::moving_us(double read_bytes, double written_bytes) const {
  return std::max(reading_us(read_bytes), time_on(moving_, read_bytes + written_bytes));
}

double Roofs::from_main_memory_us(double bytes) const {
  constexpr double kBeyondAnyCache = 1e15;
  return reading_us(kBeyondAnyCache) * bytes / kBeyondAnyCache;
}

const Report::Machine::Peak* Roofs::peak_of(DataType type) const {
  const auto found = std::ranges::find(machine_.peaks, name_of(type), &Report::Machine::Peak::dtype);
  return found == machine_.peaks.end() ? nullptr : &*found;
}

Report::Measure Roofs::arithmetic_us(double flops, DataType type) {
  if (flops <= 0) return 0;
  std::vector<const Report::Machine::Peak*> peaks;
  for (const DataType serving : types_that_serve(type)) {
    if (const Report::Machine::Peak* peak = peak_of(serving)) peaks.push_back(peak);
  }
  // A measured machine has a peak for every type that it has instructions for.
  const bool is_narrow = type != DataType::kUndefined && bit_width(type) < 32;
  if (peaks.empty() && is_narrow && machine_.instruction_set.empty())
    guessed_types_.emplace(name_of(is_narrow_integer(type) ? DataType::kInt8 : type));
  if (peaks.empty() || is_narrow) peaks.push_back(peak_of(DataType::kFloat32));

  Report::Measure least_us;
  for (const Report::Machine::Peak* peak : peaks) {
    if (peak == nullptr) continue;
    if (!peak->unknown_reason.empty() || (!peak->gflops && !peak->gflops_one_thread)) {
      unknown_peaks_.insert(peak);
      return std::nullopt;
    }
    const double all = peak->gflops ? *peak->gflops : *peak->gflops_one_thread * all_threads_;
    const double one_us = flops / peak->gflops_one_thread.value_or(all / all_threads_) / 1e3;
    const double us = shared_us(one_us, one_us / threads_, flops / all / 1e3);
    least_us = std::min(least_us.value_or(us), us);
  }
  return least_us;
}

std::vector<Warning> Roofs::warnings() const {
  std::vector<Warning> warnings;
  warnings.reserve(unknown_peaks_.size() + guessed_types_.size());
  for (const Report::Machine::Peak* peak : unknown_peaks_) {
    warnings.push_back({"unknown-peak", fmt::format("arithmetic in {} has no roof, since its peak is unknown: {}",
                                                    peak->dtype, peak->unknown_reason)});
  }
  for (const std::string& type : guessed_types_) {
    warnings.push_back({"assumed-peak", fmt::format("the machine's file has no peak for {}, so that of float32 stands "
                                                    "in. Add one if the machine is faster in {}",
                                                    type, type)});
  }
  return warnings;
}

}  // namespace onnxscope
