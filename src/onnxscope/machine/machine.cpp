#include "onnxscope/machine/machine.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "onnxscope/base/encoding.h"
#include "onnxscope/base/error.h"
#include "onnxscope/base/function_ref.h"
#include "onnxscope/base/json_syntax.h"
#include "onnxscope/base/os/cores.h"
#include "onnxscope/base/os/instructions.h"
#include "onnxscope/base/os/this_process.h"
#include "onnxscope/base/text.h"
#include "onnxscope/base/version.h"
#include "onnxscope/machine/measurement.h"
#include "onnxscope/machine/peak_types.h"
#include "onnxscope/report/json.h"

namespace onnxscope {
namespace {

// It rises when a change to the measuring outdates the figures that are cached.
constexpr int kMeasuringMethod = 2;

// Hypervisors give processors of many generations one name, so the instruction sets are part of the key.
std::optional<Path> machine_cache_path() {
  Path folder = environment_value("XDG_CACHE_HOME");
  if (!folder.is_absolute()) folder = Path(environment_value("HOME")) / ".cache";
  if (!folder.is_absolute()) return std::nullopt;
  return folder / "onnxscope" /
         fmt::format("machine{}-{}-{}-{:x}-{}.json", kMeasuringMethod, kVersion, identifier_from(processor_name()),
                     instruction_sets(), usable_cores());
}

void check_rates(Report::Measure one_thread, Report::Measure all, std::string_view field, std::string_view of) {
  constexpr double kLeast = 1e-6, kMost = 1e12;
  const auto sensible = [](Report::Measure rate) { return !rate || (*rate >= kLeast && *rate <= kMost); };
  require((one_thread || all) && sensible(one_thread) && sensible(all), "'{}' needs a positive \"{}\"", of, field);
}

void check_machine(const Report::Machine& machine) {
  require(
      std::ranges::count(machine.peaks, "float32", &Report::Machine::Peak::dtype) > 0 && !machine.bandwidths.empty(),
      R"(a machine needs at least {{"peaks": [{{"dtype": "float32", "gflops": 100}}], )"
      R"("bandwidths": [{{"level": "memory", "gbps": 20}}]}})");
  require(machine.device == DeviceKind::kCpu || machine.device == DeviceKind::kGpu,
          R"("device" must be "cpu" or "gpu", not '{}')", machine.device);
  require(machine.threads >= 1, R"("threads" must be at least 1)");
  require(machine.memory_bytes.value_or(1) > 0, R"("memory_bytes" must be positive)");
  for (const Report::Machine::Peak& peak : machine.peaks) {
    if (peak.unknown_reason.empty()) check_rates(peak.gflops_one_thread, peak.gflops, "gflops", peak.dtype);
  }
  for (const Report::Machine::Bandwidth& level : machine.bandwidths) {
    check_rates(level.gbps_one_thread, level.gbps, "gbps", level.level);
  }
  for (const Report::Machine::CurvePoint& point : machine.curve) {
    require(point.bytes > 0, R"(a point of the 'curve' needs a positive "bytes")");
    check_rates(point.read_gbps_one_thread, point.read_gbps, "read_gbps", "curve");
    if (point.copy_gbps_one_thread || point.copy_gbps)
      check_rates(point.copy_gbps_one_thread, point.copy_gbps, "copy_gbps", "curve");
  }
}

// Kernels find their peak by the type's own name.
void spell_out_types(Report::Machine& machine) {
  for (Report::Machine::Peak& peak : std::exchange(machine.peaks, {})) {
    for (const DataType type : peak_types_named(peak.dtype)) {
      peak.dtype = name_of(type);
      machine.peaks.push_back(peak);
    }
  }
}

std::optional<Report::Machine> machine_in(std::string_view json) {
  if (looks_like_report(json)) return parse_report(json).machine;
  check_json_syntax(json);  // while the places are still those of the file
  return parse_report(fmt::format(R"({{"format": "onnxscope-report", "version": 1, "machine": {}}})", json)).machine;
}

Report::Machine parse_machine(std::string_view json) {
  std::optional<Report::Machine> machine = machine_in(json);
  require(machine.has_value(), "this holds no machine: `onnxscope machine -o machine.json` writes one");
  machine->device = lowercase(machine->device);
  spell_out_types(*machine);
  check_machine(*machine);
  std::ranges::stable_sort(machine->bandwidths, {},
                           [](const Report::Machine::Bandwidth& level) { return level.bytes.value_or(INT64_MAX); });
  std::ranges::stable_sort(machine->curve, {}, &Report::Machine::CurvePoint::bytes);
  return *machine;
}

// Whether it worked. Without a cache, the only harm is two seconds of measuring.
bool try_with_machine_cache(FunctionRef<void(const Path&)> action) {
  const std::optional<Path> path = machine_cache_path();
  try {
    if (path) action(*path);
    return path.has_value();
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kInterrupted) throw;
    return false;
  }
}

Report::Machine cached_unless_disturbed(Report::Machine machine) {
  if (machine.disturbed) return machine;
  try_with_machine_cache([&](const Path& path) {
    std::error_code ignored;
    create_directories(path.parent_path(), ignored);
    write_file(path, render_json({.command = "machine", .machine = machine}));
  });
  return machine;
}

}  // namespace

Report::Machine remeasure_machine() { return cached_unless_disturbed(measure_machine()); }

Report::Machine improve_machine(const Report::Machine& earlier) {
  return cached_unless_disturbed(measure_machine_after(earlier));
}

Report::Machine this_machine() {
  Report::Machine machine;
  return try_with_machine_cache([&](const Path& path) { machine = load_machine(path); }) ? machine
                                                                                         : remeasure_machine();
}

Report::Machine load_machine(const Path& path) {
  return naming_file(path, [&] {
    Report::Machine machine = parse_machine(as_utf8(map_file(path)).text());
    if (machine.name.empty()) machine.name = path.stem().native();
    return machine;
  });
}

}  // namespace onnxscope
