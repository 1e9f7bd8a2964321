#include <nanobind/ndarray.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <bit>
#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "bindings/bindings.h"
#include "bindings/python_bytes.h"
#include "onnxscope/base/error.h"
#include "onnxscope/base/file.h"
#include "onnxscope/base/limits.h"
#include "onnxscope/engines/onnxruntime/trace/event_tape.h"
#include "onnxscope/engines/onnxruntime/trace/reader.h"
#include "onnxscope/engines/onnxruntime/trace/run_index.h"
#include "onnxscope/trace/perfetto.h"

namespace onnxscope::python {
namespace {

// Python's collector would walk the growing heap again and again, and none of these objects can be in a cycle.
class CollectorPause {
 public:
  CollectorPause() = default;
  CollectorPause(const CollectorPause&) = delete;
  ~CollectorPause() {
    if (was_enabled_) PyGC_Enable();
  }

 private:
  bool was_enabled_ = PyGC_Disable() != 0;
};

// Turns a tape into Python objects. Equal strings become one object.
class TapePlayer {
 public:
  explicit TapePlayer(const EventTape& tape) : tape_(tape), texts_(tape.texts.size()) {}

  bool done() const { return at_ == tape_.tokens.size(); }
  int64_t next_number() { return tape_.tokens[at_++].value; }

  const nb::object& text(int64_t id) {
    if (!texts_[id]) texts_[id] = to_python_text(tape_.texts[static_cast<int32_t>(id)]);
    return texts_[id];
  }

  nb::object next_value() {
    using enum EventTape::Kind;
    const auto [kind, value] = tape_.tokens[at_++];
    switch (kind) {
      case kBool: return nb::bool_(value != 0);
      case kInteger: return nb::int_(value);
      case kUnsigned: return nb::int_(std::bit_cast<uint64_t>(value));
      case kReal: return nb::float_(std::bit_cast<double>(value));
      case kText: return text(value);
      case kList: return next_list(value);
      case kObject: return next_dict(value);
      default: return nb::none();
    }
  }

 private:
  nb::list next_list(int64_t size) {
    nb::list list;
    while (size-- > 0) list.append(next_value());
    return list;
  }

  nb::dict next_dict(int64_t size) {
    nb::dict dict;
    while (size-- > 0) {
      const nb::handle key = text(next_number());
      dict[key] = next_value();
    }
    return dict;
  }

  const EventTape& tape_;
  std::vector<nb::object> texts_;
  size_t at_ = 0;
};

// One list for each key, in order of first appearance, with NaN where an event lacks the key: as pandas reads records.
class EventColumns {
 public:
  void add_rows(TapePlayer& player) {
    std::vector<int64_t> column_of_text;
    for (; !player.done(); ++rows_) {
      for (int64_t members = player.next_number(); members > 0; --members) {
        const int64_t key = player.next_number();
        if (key >= column_of_text.size()) column_of_text.resize(key + 1, -1);
        if (column_of_text[key] < 0) column_of_text[key] = column_named(player.text(key));
        std::vector<nb::object>& cells = columns_[column_of_text[key]];
        cells.resize(rows_, missing_);
        cells.push_back(player.next_value());
      }
      if (rows_ * std::ssize(columns_) > limits::kEventTableCells) {
        fail(ErrorKind::kLimit, "{} events with {} different keys make more than {} cells: pass as_df=False", rows_,
             columns_.size(), limits::kEventTableCells);
      }
    }
  }

  nb::dict finish() {
    nb::dict lists;
    for (const auto [name, column] : column_numbers_) {
      std::vector<nb::object> cells = std::move(columns_[nb::cast<size_t>(column)]);
      cells.resize(rows_, missing_);
      const nb::object list = nb::cast(std::move(cells));
      PyObject_GC_UnTrack(list.ptr());  // it lives only until pandas has copied it, and would be walked twice by then
      lists[name] = list;
    }
    return lists;
  }

 private:
  int64_t column_named(const nb::object& name) {
    if (!column_numbers_.contains(name)) {
      column_numbers_[name] = columns_.size();
      columns_.emplace_back();
    }
    return nb::cast<int64_t>(column_numbers_[name]);
  }

  nb::object missing_ = nb::float_(NAN);
  nb::dict column_numbers_;
  std::vector<std::vector<nb::object>> columns_;
  int64_t rows_ = 0;
};

void raise_as_warnings(const std::vector<Warning>& warnings) {
  constexpr int kCallerOfPublicFunction = 2;
  for (const Warning& warning : warnings) {
    if (PyErr_WarnFormat(PyExc_UserWarning, kCallerOfPublicFunction, "%s", warning.message.c_str()) != 0) {
      throw nb::python_error();
    }
  }
}

void play_events(const Path& file, const std::vector<std::string>& left_out, FunctionRef<void(TapePlayer&)> play) {
  std::vector<Warning> warnings;
  {
    const nb::gil_scoped_release others_may_run;
    warnings = read_event_tapes(file, left_out, [&](const EventTape& tape) {
      const nb::gil_scoped_acquire gil;
      const CollectorPause pause;
      TapePlayer player(tape);
      play(player);
    });
  }
  raise_as_warnings(warnings);
}

nb::list read_event_rows(const Path& file) {
  nb::list rows;
  play_events(file, {}, [&](TapePlayer& player) {
    while (!player.done()) rows.append(player.next_value());
  });
  return rows;
}

nb::dict read_event_columns(const Path& file, const std::vector<std::string>& left_out) {
  EventColumns columns;
  play_events(file, left_out, [&](TapePlayer& player) { columns.add_rows(player); });
  return columns.finish();
}

// A row for each event, in the file's order: its thread, start and end.
using EventPlaces = nb::ndarray<const int64_t, nb::shape<-1, 3>, nb::device::cpu>;

std::vector<Timeline::Id> find_containing_runs(const EventPlaces& events, const std::vector<int64_t>& run_rows) {
  const auto place = [&](int64_t row) { return EventPlace{events(row, 0), events(row, 1), events(row, 2), row}; };
  std::vector<EventPlace> runs;
  for (const int64_t row : run_rows) {
    require(row >= 0 && row < events.shape(0), "there is no row {}", row);
    runs.push_back(place(row));
  }
  const RunIndex index(std::move(runs));
  std::vector<Timeline::Id> found(events.shape(0));
  for (int64_t row = 0; row < found.size(); ++row) found[row] = index.find(place(row));
  for (Timeline::Id run = 0; run < index.runs().size(); ++run) found[index.runs()[run].position] = run;
  return found;
}

void export_trace_for_perfetto(const std::vector<Path>& traces, const Path& output) {
  Timeline timeline;
  {
    const nb::gil_scoped_release others_may_run;
    timeline = read_trace(traces);
    write_file(output, to_perfetto(timeline));
  }
  raise_as_warnings(timeline.warnings);
}

}  // namespace

void bind_trace(nb::module_& core) {
  nb::module_ trace = core.def_submodule("trace");
  bind_trace_analysis(trace);
  trace.def("read_rows", read_event_rows);
  trace.def("read_columns", read_event_columns);
  trace.def("find_runs", find_containing_runs);
  trace.def("export_perfetto", export_trace_for_perfetto);
}

}  // namespace onnxscope::python
