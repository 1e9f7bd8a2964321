#include "bindings/analysis_arguments.h"
#include "bindings/models.h"
#include "onnxscope/profile/any_report.h"
#include "onnxscope/profile/diff.h"
#include "onnxscope/profile/machine.h"
#include "onnxscope/profile/roofline.h"
#include "onnxscope/report/netron.h"

namespace onnxscope::python {

void bind_advice(nb::module_& core) {
  using WithoutGil = nb::call_guard<nb::gil_scoped_release>;
  nb::module_ module = core.def_submodule("advice");
  module.def("diff", diff, WithoutGil());
  module.def("exceeds", exceeds);
  module.def("report_of_file", [](nb::handle name, nb::handle inputs) {
    const Path path = path_from(name);
    const InputOptions options = input_options_from(inputs);
    const nb::gil_scoped_release released;
    return report_of_file(path, options);
  });
  module.def("machine", [] { return Report{.command = "machine", .machine = remeasure_machine()}; }, WithoutGil());
  module.def("apply_roofline", [](Report& report, nb::handle machine) {
    report.machine = load_machine(path_from(machine));
    apply_roofline(report);
  });
  module.def("save_netron", [](const Report& report, nb::handle name) {
    const Path path = path_from(name);
    const nb::gil_scoped_release released;
    write_file(path, render_netron(report));
  });
}

}  // namespace onnxscope::python
