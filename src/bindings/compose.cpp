#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings/keywords.h"
#include "bindings/models.h"
#include "onnxscope/rewrite/compose/merging.h"
#include "onnxscope/rewrite/compose/renaming.h"
#include "onnxscope/rewrite/compose/unsqueezing.h"

namespace onnxscope::python {
namespace {

template <class T>
nb::object merge_messages(T (*merge)(T, T, const Merging&), nb::handle first, nb::handle second,
                          const nb::dict& given) {
  using Names = std::optional<std::vector<std::string>>;
  const Merging how{option_of<Connections>(given, "connections"), option_of<Names>(given, "inputs"),
                    option_of<Names>(given, "outputs"), option_of<std::string>(given, "first_prefix"),
                    option_of<std::string>(given, "second_prefix")};
  return to_python(std::make_shared<T>(merge(*message_from<T>(first), *message_from<T>(second), how)));
}

Prefixing prefixing_from(const std::string& prefix, const std::vector<bool>& flags) {
  return {prefix, flags.at(0), flags.at(1), flags.at(2), flags.at(3), flags.at(4), flags.at(5), flags.at(6)};
}

}  // namespace

void bind_compose(nb::module_& core) {
  nb::module_ module = core.def_submodule("compose");
  module.def("shared_names", [](nb::handle first, nb::handle second, const Connections& connections) {
    return shared_names(*message_from<GraphProto>(first), *message_from<GraphProto>(second), connections);
  });
  module.def("merge_graphs", [](nb::handle first, nb::handle second, const nb::dict& how) {
    return merge_messages(merge_graphs, first, second, how);
  });
  module.def("merge_models", [](nb::handle first, nb::handle second, const nb::dict& how) {
    return merge_messages(merge_models, first, second, how);
  });
  module.def("prefix_graph",
             [](nb::handle graph, const std::string& prefix, const std::vector<bool>& flags, NewNames names) {
               add_prefix(edited<GraphProto>(graph), prefixing_from(prefix, flags), names);
               return names;
             });
  module.def("prefix_model", [](nb::handle model, const std::string& prefix, const std::vector<bool>& flags) {
    add_prefix(edited<ModelProto>(model), prefixing_from(prefix, flags));
  });
  module.def("unsqueeze_outputs", [](nb::handle graph, int64_t axis, int64_t opset) {
    unsqueeze_outputs(edited<GraphProto>(graph), axis, opset);
  });
}

}  // namespace onnxscope::python
