"""The js_profile interface and the Perfetto export, against Python's own reading of the same files."""

import gzip
import json
import runpy
import sys

import matplotlib
import pandas
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure

import onnxscope
from onnxscope import trace
from support import ROOT, data

matplotlib.use("agg")


def generated(name):
    return data(f"traces/generated/{name}.json")


def kernel_rows(frame):
    return frame[frame["event_name"] == "kernel_time"]


def flatten(event):
    row = {key: value for key, value in event.items() if key != "args"}
    row |= {f"args_{key}": value for key, value in event["args"].items()}
    if event["cat"] == "Node":
        row["op_name"] = event["name"].rsplit("_", 2)[0]
    return row


def many_events(kernels, runs):
    for run in range(runs):
        start = run * kernels * 100
        for index in range(kernels):
            shapes = [{"float": [1, index]}, {"int64": []}]
            arguments = {"op_name": f"Op{index % 40}", "node_index": str(index), "provider": "CPUExecutionProvider"}
            arguments |= {"input_type_shape": shapes, "output_type_shape": shapes[:1]}
            name = f"/é.{index}/$_{{😀_kernel_time"
            yield {
                "cat": "Node",
                "tid": 1,
                "dur": index % 90,
                "ts": start + index * 99,
                "name": name,
                "args": arguments,
            }
        yield {"cat": "Session", "tid": 1, "dur": kernels * 99, "ts": start, "name": "model_run", "args": {}}


@pytest.mark.parametrize("name", ["1.7.2_basic", "1.12.1_threads", "1.19.2_ctrl", "1.26.0_name_utf8", "1.30.0_threads"])
def test_rows_hold_every_field_in_order(name):
    expected = [flatten(event) for event in json.loads(generated(name).read_bytes())]
    rows = trace.js_profile_to_dataframe(generated(name), as_df=False)
    assert [list(row.items()) for row in rows] == [list(row.items()) for row in expected]
    frame = trace.js_profile_to_dataframe(generated(name), with_shape=True)
    pandas.testing.assert_frame_equal(frame, trace.post_process_df_profile(pandas.DataFrame(expected), with_shape=True))


SAVINGS = {
    "lines": lambda events: "[\n" + ",\n".join(map(json.dumps, events)) + "\n]\n",
    "one line": lambda events: json.dumps(events, separators=(",", ":"), ensure_ascii=False),
    "indented": lambda events: json.dumps(events, indent=2, sort_keys=True).replace("\n", "\r\n"),
    "wrapped": lambda events: json.dumps({"other": [{"cat": 1}], "traceEvents": events, "more": [{"cat": 2}]}),
    "json lines": lambda events: "\n".join(map(json.dumps, events)),
    "bom": lambda events: json.dumps(events, ensure_ascii=False).encode("utf-8-sig"),
    "utf-16": lambda events: json.dumps(events, ensure_ascii=False).encode("utf-16"),
    "utf-16-be": lambda events: json.dumps(events, ensure_ascii=False).encode("utf-16-be"),
    "gzip": lambda events: gzip.compress(json.dumps(events).encode(), 1),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("saving", SAVINGS)
def test_a_large_file_reads_the_same_however_it_was_saved(tmp_path, saving):
    events = list(many_events(200, 15))
    for event in events[::7]:
        event["args"]["looks_like_an_event"] = [{"cat": "no"}, {"args": {}}] * 20
    text = SAVINGS[saving](events)
    (tmp_path / "t").write_bytes(text if isinstance(text, bytes) else text.encode())
    assert trace.js_profile_to_dataframe(tmp_path / "t", as_df=False) == [flatten(event) for event in events]


def test_damage_in_a_large_file_costs_only_the_event_that_it_hits(tmp_path):
    events = list(many_events(200, 15))
    lines = list(map(json.dumps, events))
    lines[1500] = lines[1500][:70] + "\0" * 40
    (tmp_path / "t").write_text("[\n" + ",\n".join(lines) + "\n]\n")
    with pytest.warns(UserWarning, match="1 damaged part"):
        rows = trace.js_profile_to_dataframe(tmp_path / "t", as_df=False)
    assert rows == [flatten(event) for event in events[:1500] + events[1501:]]


@pytest.mark.parametrize(
    ("case", "name"), [("quote", 'a"b'), ("bslash", "dir\\layer"), ("bslash_ok", "dir\\node"), ("newline", "a\nb")]
)
def test_unescaped_names_are_recovered(case, name):
    with pytest.warns(UserWarning, match="failed to escape"):
        frame = trace.js_profile_to_dataframe(generated(f"1.26.0_name_{case}"))
    assert kernel_rows(frame)["op_name"].tolist() == [name] * 3


@pytest.mark.parametrize(
    ("name", "runs", "kernels"),
    [("1.26.0_conc", 8, 3), ("1.19.2_conc", 8, 3), ("1.12.1_parallel", 3, 5), ("1.26.0_ctrl", 3, 18)],
)
def test_iteration_is_the_run_that_holds_the_event(name, runs, kernels):
    frame = trace.js_profile_to_dataframe(generated(name), first_it_out=True)
    assert kernel_rows(frame).groupby("iteration").size().to_dict() == dict.fromkeys(range(runs), kernels)
    assert frame["iteration"].tolist()[:2] == [-1, -1]
    assert frame["it==0"].tolist() == (frame["iteration"] <= 0).tolist()


def test_legacy_iterations_count_executor_events():
    frame = trace.js_profile_to_dataframe(generated("1.21.1_basic"), legacy_iterations=True)
    assert kernel_rows(frame)["iteration"].tolist() == [-1] * 3 + [0] * 3 + [1] * 3
    assert kernel_rows(trace.post_process_df_profile(frame))["iteration"].tolist() == [0] * 3 + [1] * 3 + [2] * 3


def test_aggregation_and_shapes():
    file = generated("1.26.0_fail")
    table = trace.js_profile_to_dataframe(file, first_it_out=True, agg=True, with_shape=True)
    assert table.index.names[:3] == ["it==0", "cat", "args_node_index"]
    assert table["dur"][0, "Node", "1", "Reshape", "CPUExecutionProvider", "kernel_time", "F[3x256]+I64[2]"] == 2016
    assert table["dur"][0, "Session", "", "", "", "model_run", ""] == 2038 + 31
    for frame in (
        trace.js_profile_to_dataframe(file, with_shape=True),
        pandas.DataFrame(json.loads(file.read_bytes())),
    ):
        before = frame.copy()
        pandas.testing.assert_frame_equal(trace.post_process_df_profile(frame, True, True, False, True), table)
        pandas.testing.assert_frame_equal(frame, before)


def test_a_filtered_frame_keeps_its_run_numbers():
    frame = trace.js_profile_to_dataframe(generated("1.21.1_basic"))
    later = trace.post_process_df_profile(frame[frame["iteration"] > 0], first_it_out=True)
    assert set(later["iteration"]) == {1, 2}
    assert set(later["it==0"]) == {0}


@pytest.mark.parametrize("name", ["1.7.2_basic", "1.12.1_parallel", "1.26.0_norun"])
def test_missing_keys_aggregate_as_empty_strings(name):
    table = trace.js_profile_to_dataframe(generated(name), first_it_out=True, agg=True, with_shape=True)
    assert table["dur"].sum() == sum(event["dur"] for event in json.loads(generated(name).read_bytes()))
    assert set(table.index.get_level_values("args_node_index")) == {""}


@pytest.mark.parametrize(
    ("text", "message"),
    [("", "profiling never ended"), ("hello", "not a trace"), ("[]", "not a trace"), ('{"a": 1}', "not a trace")],
)
def test_what_is_no_trace_is_named(tmp_path, text, message):
    (tmp_path / "bad.json").write_text(text)
    with pytest.raises(onnxscope.InputError, match=f"bad.json.*{message}"):
        trace.js_profile_to_dataframe(tmp_path / "bad.json")


def test_bars_add_up_and_fit_with_500_kernels(tmp_path):
    (tmp_path / "t").write_text(json.dumps(list(many_events(500, 1))))
    total = sum(index % 90 for index in range(500))
    for options in ({}, {"agg": True}, {"agg": True, "agg_op_name": True, "first_it_out": True}, {"with_shape": True}):
        time, count = Figure().subplots(1, 2)
        assert trace.plot_ort_profile(trace.js_profile_to_dataframe(tmp_path / "t", **options), time, count) is time
        assert sum(bar.get_width() for bar in time.patches) == pytest.approx(total / 1000)
        assert sum(bar.get_width() for bar in count.patches) == (0 if "agg" in options else 500)
        assert len(time.get_yticklabels()) < 25

    axes = trace.plot_ort_profile_timeline(trace.js_profile_to_dataframe(tmp_path / "t"), Figure().subplots())
    axes.figure.savefig(tmp_path / "t.png")
    assert len(axes.patches) == 500
    assert len({bar.get_facecolor() for bar in axes.patches}) == 2
    boxes = [text.get_window_extent() for text in axes.texts]
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)


def test_each_plot_without_axes_gets_a_figure_of_its_own(tmp_path):
    pyplot.switch_backend("agg")
    (tmp_path / "t").write_text(json.dumps(list(many_events(3, 1))))
    frame = trace.js_profile_to_dataframe(tmp_path / "t")
    drawn = [plot(frame) for plot in (trace.plot_ort_profile, trace.plot_ort_profile_timeline) * 2]
    pyplot.close("all")
    assert len({axes.figure for axes in drawn}) == 4
    assert [len(axes.patches) for axes in drawn] == [3, 3, 3, 3]


def test_timeline_chooses_its_run():
    frame = trace.js_profile_to_dataframe(generated("1.26.0_fail"))
    for iteration, durations in ((0, [12, 14]), (-1, [4, 10]), (-2, [6, 2016])):
        axes = trace.plot_ort_profile_timeline(frame, Figure().subplots(), iteration)
        assert sorted(bar.get_width() for bar in axes.patches) == durations
    with pytest.raises(onnxscope.InputError, match="no iteration 3"):
        trace.plot_ort_profile_timeline(frame, Figure().subplots(), 3)


def test_perfetto_slices_nest_under_clean_names(tmp_path):
    trace.export_perfetto(generated("1.19.2_ctrl"), tmp_path / "p.json")
    slices = [event for event in json.loads((tmp_path / "p.json").read_bytes())["traceEvents"] if event["ph"] == "X"]
    assert len(slices) == 2 + 3 + 3 * 18
    assert {"run 0", "loop", "mm"} <= {event["name"] for event in slices}
    ends = []
    for event in sorted(slices, key=lambda event: (event["ts"], -event["dur"])):
        ends = [end for end in ends if end > event["ts"]] + [event["ts"] + event["dur"]]
        assert ends == sorted(ends, reverse=True)


def test_example_draws_five_runs(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["plot_trace.py", str(tmp_path)])
    runpy.run_path(str(ROOT / "examples/plot_trace.py"), run_name="__main__")
    assert (tmp_path / "dense.png").read_bytes().startswith(b"\x89PNG")
    kernels = kernel_rows(trace.js_profile_to_dataframe(next(tmp_path.glob("*.json"))))
    assert kernels["args_op_name"].tolist() == ["MatMul", "Add", "Relu"] * 5
