#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "onnxscope/format/data_type.h"
#include "onnxscope/report/report.h"

// The least time that work can take on a machine.
//
// Nobody knows what the caches hold when a kernel starts, so the best case is assumed: that they hold its own bytes, as
// the kernel before it may well have arranged. A cache of x bytes can hold only x of them, and the others come no
// faster than the machine goes over x bytes. That is a bound for every x, and the roof is the largest. It has no step
// at a cache's size, and tends to main memory's speed for large tensors.
namespace onnxscope {

class Roofs {
 public:
  // For that many of the machine's threads, or for all.
  Roofs(const Report::Machine& machine, Report::Count threads);

  // Nothing where the type's peak is unknown.
  Report::Measure arithmetic_us(double flops, DataType type);
  double reading_us(double bytes) const;
  double moving_us(double read_bytes, double written_bytes) const;
  // If no cache held any of them. This one is no bound.
  double from_main_memory_us(double bytes) const;

  // Of the peaks that were asked for, and are unknown or had to be guessed.
  std::vector<Warning> warnings() const;

 private:
  // What lies more than `depth` bytes deep comes no faster than this.
  struct Step {
    double depth, gbps;
  };
  struct Stairs {
    std::vector<Step> one_thread, all_threads;
  };

  void add_curve();
  void add_levels();
  void add_step(Stairs& stairs, double depth, double copies, Report::Measure one, Report::Measure all) const;
  double time_on(const Stairs& stairs, double bytes) const;
  double shared_us(double one_thread_us, double one_share_us, double all_threads_us) const;
  const Report::Machine::Peak* peak_of(DataType type) const;

  const Report::Machine& machine_;
  double all_threads_, threads_;
  Stairs reading_, moving_;
  std::set<const Report::Machine::Peak*> unknown_peaks_;
  std::set<std::string> guessed_types_;
};

}  // namespace onnxscope
