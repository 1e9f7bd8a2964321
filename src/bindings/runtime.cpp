#include <nanobind/stl/optional.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <mutex>

#include "bindings/bindings.h"
#include "bindings/data.h"
#include "bindings/models.h"
#include "bindings/python_bytes.h"
#include "onnxscope/base/error.h"
#include "onnxscope/kernels/kernel.h"
#include "onnxscope/runtime/decoder_state.h"
#include "onnxscope/runtime/session.h"

namespace onnxscope::python {
namespace {

using Collector = ParallelRegionCollector;

nb::list texts_to_python(const std::vector<std::string_view>& texts) {
  nb::list list;
  for (const std::string_view text : texts) list.append(to_python_text(text));
  return list;
}

nb::dict event_fields(const ParallelRegionEvent& event) {
  nb::list workers;
  for (const WorkerShare& share : event.workers) {
    workers.append(nb::make_tuple(share.worker, share.start_delay_ns, share.busy_time_ns, share.usage.cpu_time_ns,
                                  share.iterations));
  }
  const Counts& counts = event.usage.counts;
  nb::dict fields;
  fields["file_name"] = event.site.file_name();
  fields["line"] = event.site.line();
  fields["function_name"] = event.site.function_name();
  fields["label"] = event.label;
  fields["region_id"] = event.region_id;
  fields["parent_region_id"] = event.parent_region_id;
  fields["run_id"] = event.run_id;
  fields["node"] = event.node;
  fields["total_iterations"] = event.total_iterations;
  fields["grain_size"] = event.grain_size;
  fields["requested_threads"] = event.requested_threads;
  fields["admitted_threads"] = event.admitted_threads;
  fields["observed_threads"] = event.observed_threads();
  fields["start_ns"] = event.start_ns;
  fields["wall_time_ns"] = event.wall_time_ns;
  fields["cpu_utilization"] = event.cpu_utilization();
  fields["imbalance"] = event.imbalance();
  fields["workers"] = workers;
  fields["page_faults"] = event.usage.page_faults;
  fields["context_switches"] = event.usage.context_switches;
  fields["counter_status"] = to_string(counts.status);
  fields["counter_time_enabled"] = counts.time_enabled;
  fields["counter_time_running"] = counts.time_running;
  fields["cpu_cycles"] = counts[Counter::kCycles];
  fields["retired_instructions"] = counts[Counter::kInstructions];
  fields["llc_references"] = counts[Counter::kCacheReferences];
  fields["llc_misses"] = counts[Counter::kCacheMisses];
  fields["ipc"] = counts.ipc();
  fields["llc_miss_rate"] = counts.llc_miss_rate();
  return fields;
}

nb::tuple region_report_parts(const ParallelRegionReport& report) {
  nb::list events;
  for (const ParallelRegionEvent& event : report.events) events.append(event_fields(event));
  return nb::make_tuple(events, report.dropped_events, report.counter_note);
}

void make_session(RuntimeSession* place, nb::handle model, int threads, std::shared_ptr<Collector> collector, bool fuse,
                  bool override_initializers) {
  const ModelArgument argument = model_argument(model);
  const nb::gil_scoped_release released;
  naming_file(argument.path.value_or(Path()), [&] {
    new (place) RuntimeSession(argument.model, {{threads}, std::move(collector), fuse, override_initializers});
  });
}

NamedValues values_from(const nb::dict& feeds) {
  NamedValues inputs;
  for (const auto [name, value] : feeds) {
    if (!nb::isinstance<nb::str>(name)) throw nb::type_error("an input's name must be a str");
    inputs.emplace(nb::cast<std::string>(name), datum_from(value));
  }
  return inputs;
}

nb::dict values_to_python(const NamedValues& values) {
  nb::dict named;
  for (const auto& [name, datum] : values) named[to_python_text(name)] = datum_to_python(datum);
  return named;
}

nb::list run_session(const RuntimeSession& session, const nb::dict& feeds) {
  const NamedValues inputs = values_from(feeds);
  std::vector<Datum> outputs;
  {
    const nb::gil_scoped_release released;
    session.run(inputs, outputs);
  }
  nb::list results;
  for (const Datum& output : outputs) results.append(datum_to_python(output));
  return results;
}

nb::object output_map_keys(const RuntimeSession& session, size_t output) {
  const std::optional<Tensor> keys = session.map_keys(output);
  return keys ? datum_to_python(*keys).attr("tolist")() : nb::none();
}

nb::list session_kernels(const RuntimeSession& session) {
  nb::list kernels;
  for (const RuntimeSession::KernelInfo& kernel : session.kernels()) {
    kernels.append(nb::make_tuple(to_python_text(kernel.name), kernel.op_type, nb::tuple(nb::cast(kernel.nodes))));
  }
  return kernels;
}

nb::list runnable_operator_names() {
  nb::list names;
  for (const Operator* op : runnable_operators()) names.append(nb::make_tuple(op->domain, op->name));
  return names;
}

// A step releases the GIL, so Python's threads take turns here.
class GuardedState {
 public:
  GuardedState(const RuntimeSession& session, int64_t capacity) : state_(session, capacity) {}

  template <class Work>
  auto with(const Work& work) {
    const nb::gil_scoped_release released;
    const std::lock_guard lock(mutex_);
    return std::invoke(work, state_);
  }

 private:
  DecoderState state_;
  ForkSafeMutex mutex_;
};

void bind_decoder_state(nb::module_& module) {
  nb::class_<GuardedState> state(module, "DecoderState");
  state.def(nb::init<const RuntimeSession&, int64_t>())
      .def("run",
           [](GuardedState& self, const nb::dict& feeds) {
             const NamedValues inputs = values_from(feeds);
             return values_to_python(self.with([&](DecoderState& held) { return held.run(inputs); }));
           })
      .def("load",
           [](GuardedState& self, const nb::dict& given, int64_t length) {
             const NamedValues caches = values_from(given);
             self.with([&](DecoderState& held) { held.load(caches, length); });
           })
      .def("caches", [](GuardedState& self) { return values_to_python(self.with(&DecoderState::caches)); })
      .def("clear", [](GuardedState& self) { self.with(&DecoderState::clear); });
  for (const auto& [name, figure] : {std::pair("length", &DecoderState::length),
                                     {"capacity", &DecoderState::capacity},
                                     {"nbytes", &DecoderState::bytes},
                                     {"new_plans", &DecoderState::new_plans},
                                     {"copied_bytes", &DecoderState::copied_bytes}})
    state.def(name, [read = figure](GuardedState& self) { return self.with(read); });
}

}  // namespace

void bind_runtime(nb::module_& core) {
  nb::module_ module = core.def_submodule("runtime");
  nb::class_<Collector>(module, "Collector")
      .def(nb::init<int64_t, bool>())
      .def("report", [](const Collector& collector) { return region_report_parts(collector.report()); })
      .def("clear", &Collector::clear);
  nb::class_<RuntimeSession>(module, "Session")
      .def("__init__", make_session, nb::arg("model").none(), nb::arg("threads"), nb::arg("collector").none(),
           nb::arg("fuse"), nb::arg("override_initializers"))
      .def("run", run_session)
      .def("threads", &RuntimeSession::threads)
      .def("input_names", [](const RuntimeSession& session) { return texts_to_python(session.input_names()); })
      .def("output_names", [](const RuntimeSession& session) { return texts_to_python(session.output_names()); })
      .def("map_keys", output_map_keys)
      .def("kernels", session_kernels)
      .def("parallel_region_report",
           [](const RuntimeSession& session) { return region_report_parts(session.parallel_region_report()); });
  bind_decoder_state(module);
  module.def("operators", runnable_operator_names);
}

}  // namespace onnxscope::python
