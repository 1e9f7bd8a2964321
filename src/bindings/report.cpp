#include <nanobind/stl/optional.h>
#include <nanobind/stl/string_view.h>

#include "bindings/models.h"
#include "bindings/python_bytes.h"
#include "onnxscope/render/render.h"
#include "onnxscope/report/arrow.h"
#include "onnxscope/report/groups.h"
#include "onnxscope/report/json.h"

namespace onnxscope::python {
namespace {

nb::str text_without_gil(FunctionRef<std::string()> render) {
  std::string text;
  {
    const nb::gil_scoped_release released;
    text = render();
  }
  return to_python_text(text);
}

nb::capsule arrow_stream(const Report& report, std::string_view list) {
  auto stream = std::make_unique<ArrowArrayStream>();
  export_table(report, list, *stream);
  return {stream.release(), "arrow_array_stream", [](void* pointer) noexcept {
            const std::unique_ptr<ArrowArrayStream> held(static_cast<ArrowArrayStream*>(pointer));
            if (held->release != nullptr) held->release(held.get());
          }};
}

}  // namespace

void bind_report(nb::module_& core) {
  using Top = std::optional<size_t>;
  using namespace nb::literals;
  nb::module_ module = core.def_submodule("report");
  nb::class_<Report>(module, "Report")
      .def("json", [](const Report& report) { return text_without_gil([&] { return render_json(report); }); })
      .def("section",
           [](const Report& report, std::string_view name) {
             return text_without_gil([&] { return render_json_section(report, name); });
           })
      .def("arrow_stream", arrow_stream)
      .def("html", [](const Report& report) { return text_without_gil([&] { return render_html(report); }); })
      .def("csv", [](const Report& report) { return text_without_gil([&] { return render_csv(report); }); })
      .def(
          "table",
          [](const Report& report, Top top, bool symbolic, int width) {
            return text_without_gil([&] { return render_terminal(report, {top, symbolic}, {width}); });
          },
          "top"_a.none(), "symbolic"_a, "width"_a)
      .def(
          "markdown",
          [](const Report& report, Top top, bool symbolic) {
            return text_without_gil([&] { return render_markdown(report, {top, symbolic}); });
          },
          "top"_a.none(), "symbolic"_a)
      .def("grouped",
           [](Report report, std::string_view by, int depth) {
             report.groups = group_rows(report, by, depth);
             return report;
           })
      .def("save", [](const Report& report, nb::handle name) {
        const Path path = path_from(name);
        const nb::gil_scoped_release released;
        save_report(report, path);
      });
  module.def("parse", parse_report);
  module.def("load", [](nb::handle name) { return load_report(path_from(name)); });
  module.def("printable", [](std::string_view text) { return to_python_text(printable(text)); });
}

}  // namespace onnxscope::python
