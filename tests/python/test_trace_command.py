"""`onnxscope trace` and `trace.analyze`, on traces that onnxruntime wrote."""

import gzip
import json
import pickle

import numpy as np
import onnxruntime
import pytest

import onnxscope
from onnxscope import trace
from support import data, run, run_json

# Runs that completed, and kernels in them.
EXPECTED = {
    "1.7.2_basic": (3, 3),
    "1.12.1_fail": (2, 2),
    "1.12.1_parallel": (3, 5),
    "1.12.1_threads": (3, 3),
    "1.19.2_conc": (8, 3),
    "1.19.2_ctrl": (3, 11),
    "1.20.1_basic": (3, 3),
    "1.21.1_basic": (3, 3),
    "1.24.2_two_sessions_one_file": (1, 3),
    "1.26.0_conc": (8, 3),
    "1.26.0_ctrl": (3, 11),
    "1.26.0_cut_mid_write": (3, 3),
    "1.26.0_fail": (2, 2),
    "1.26.0_name_bslash": (3, 1),
    "1.26.0_name_bslash_ok": (3, 1),
    "1.26.0_name_newline": (3, 1),
    "1.26.0_name_quote": (3, 1),
    "1.26.0_name_utf8": (3, 1),
    "1.26.0_norun": (0, 0),
    "1.26.0_parallel": (3, 5),
    "1.26.0_threads": (3, 3),
    "1.30.0_perrun": (1, 3),
    "1.30.0_threads": (3, 3),
    "web1.30.0_basic": (2, 3),
}


def generated(name):
    return data(f"traces/generated/{name}.json")


def warning_kinds(report):
    return {warning.kind for warning in report.warnings}


@pytest.mark.parametrize("name", EXPECTED)
def test_runs_and_kernels(name):
    report = trace.analyze(generated(name), warmup=0)
    assert (report.latency.runs, len(report.kernels)) == EXPECTED[name]


def test_every_sound_file_keeps_all_of_its_time():
    checked = 0
    for file in sorted(data("traces").glob("*/*.json")):
        try:
            events = json.loads(file.read_bytes())
        except ValueError:
            continue
        runs = sorted((event for event in events if event["name"] == "model_run"), key=lambda event: event["ts"])
        if not runs or "fail" in file.name:
            continue
        report = trace.analyze(file, warmup=0)
        assert report.latency.samples_us == [event["dur"] for event in runs]
        kernels = [event for event in events if event["name"].endswith("_kernel_time")]
        assert sum(kernel.calls for kernel in report.kernels) * len(runs) == pytest.approx(len(kernels))
        owners = ("If", "Loop", "Scan")
        leaves = [kernel for kernel in report.kernels if kernel.op_type not in owners]
        leaf_time = sum(event["dur"] for event in kernels if event["args"]["op_name"] not in owners)
        assert sum(sum(kernel.block_medians_us) for kernel in leaves) == leaf_time, file.name
        checked += 1
    assert checked >= 20


def test_a_loop_keeps_only_its_own_time():
    kernels = trace.analyze(generated("1.26.0_ctrl"), warmup=0, runs=1).kernels
    loop = next(position for position, kernel in enumerate(kernels) if kernel.name == "loop")
    assert (kernels[loop].total_us, kernels[loop].median_us) == (100, 100 - (11 + 4 + 6 + 8 + 2 + 1 + 8 + 2 + 1))
    assert [(k.parent, k.calls, k.median_us) for k in kernels if k.name == "mm"] == [(None, 1, 45), (loop, 3, 27)]


def test_statistics_match_numpy():
    file = generated("1.26.0_conc")
    events = sorted(json.loads(file.read_bytes()), key=lambda event: event["ts"])
    report = trace.analyze(file, warmup=2, runs=5)
    runs = [event for event in events if event["name"] == "model_run"][2:7]
    assert report.latency.p90_us == pytest.approx(np.percentile([event["dur"] for event in runs], 90))
    for kernel in report.kernels:
        own = [event for event in events if event["name"] == f"{kernel.name}_kernel_time"]
        times = [next(e["dur"] for e in own if e["tid"] == run["tid"] and e["ts"] >= run["ts"]) for run in runs]
        assert (kernel.median_us, kernel.p90_us) == pytest.approx(np.percentile(times, [50, 90]))


def test_a_kernel_has_its_own_allocator_peak_and_not_the_lifetime_mark(tmp_path):
    def node(name, start, in_use, mark):
        arguments = {"op_name": "Relu", "mem_bytes_in_use": str(in_use), "mem_in_use_peak": str(mark)}
        return {"cat": "Node", "tid": 1, "ts": start, "dur": 5, "name": f"{name}_kernel_time", "args": arguments}

    run_event = {"cat": "Session", "tid": 1, "ts": 0, "dur": 50, "name": "model_run", "args": {}}
    events = [node("first", 1, 100, 300), node("hungry", 10, 200, 900), node("modest", 20, 150, 900), run_event]
    (tmp_path / "t.json").write_text(json.dumps(events))
    report = trace.analyze(tmp_path / "t.json")
    assert [kernel.allocator_peak_bytes for kernel in report.kernels] == [100, 900, 150]
    assert report.latency.allocator_peak_bytes == 900


def test_start_up_pool_memory_and_work_from_shapes():
    report = trace.analyze(generated("1.30.0_threads"), warmup=0, runs=1)
    assert [phase.duration_us for phase in report.latency.startup] == [1995, 1277]
    assert report.latency.outside_kernels_us == 1614 - (797 + 385 + 325)
    peaks = [
        int(event["args"].get("mem_in_use_peak", 0)) for event in json.loads(generated("1.30.0_threads").read_bytes())
    ]
    assert report.latency.allocator_peak_bytes == max(peaks)
    assert [kernel.allocator_peak_bytes for kernel in report.kernels] == peaks[2:5]
    assert report.engine.threads == 2
    assert [kernel.pool_wait_us for kernel in report.kernels] == [35, 0, 1]
    assert [kernel.macs for kernel in report.kernels] == [128 * 256 * 256, 128 * 256 * 256, None]


@pytest.mark.parametrize(
    ("name", "kinds"),
    [
        ("1.12.1_fail", {"failed-run"}),
        ("1.26.0_fail", {"failed-run"}),
        ("1.26.0_cut_mid_write", {"cut-trace", "unfinished-run"}),
        ("1.24.2_two_sessions_one_file", {"overwritten-trace", "single-run"}),
        ("1.26.0_norun", {"no-runs"}),
        ("1.19.2_ctrl", set()),
    ],
)
def test_warnings(name, kinds):
    assert warning_kinds(trace.analyze(generated(name))) == kinds


def test_saving_again_changes_nothing(tmp_path):
    file = generated("1.19.2_ctrl")
    raw, expected = file.read_bytes(), trace.analyze(file).to_dict()
    events = json.loads(raw)
    savings = [
        raw.replace(b"\n", b"\r\n"),
        raw.decode().encode("utf-16"),
        gzip.compress(raw),
        json.dumps({"traceEvents": sorted(events, key=lambda event: event["ts"])}, indent=1).encode(),
        json.dumps(sorted(events, key=lambda event: event["name"])).encode(),
        json.dumps([event | {"ts": float(event["ts"]), "dur": str(event["dur"])} for event in events]).encode(),
    ]
    for contents in savings:
        (tmp_path / "again").write_bytes(contents)
        assert trace.analyze(tmp_path / "again").to_dict() == expected
    assert run_json("trace", "-", input=raw.decode()) == expected


def test_per_run_files_follow_one_another(tmp_path):
    for name in ("a.json", "b.json", "c.json"):
        (tmp_path / name).write_bytes(generated("1.30.0_perrun").read_bytes())
    (tmp_path / "never_ended.json").touch()
    report = trace.analyze(tmp_path)
    assert (report.latency.runs, report.latency.warmup_runs, len(report.kernels)) == (2, 1, 3)
    assert warning_kinds(report) == {"skipped-file"}
    assert run_json("trace", tmp_path / "a.json", tmp_path / "b.json", "--warmup", 0)["latency"]["runs"] == 2


def test_launch_times_get_no_rate(tmp_path):
    (tmp_path / "t").write_text(generated("1.30.0_threads").read_text().replace("CPUExec", "CUDAExec"))
    result = run("trace", tmp_path / "t")
    assert "launch times" in result.stderr
    assert "* the time to launch" in result.stdout
    assert [kernel.gflops for kernel in trace.analyze(tmp_path / "t").kernels] == [None] * 3
    assert trace.analyze(generated("1.30.0_threads")).kernels[1].gflops == pytest.approx(2 * 128 * 256 * 256 / 245e3)


def test_filter_and_grouping():
    file = data("traces/published/vulkan_plugin_llm_if_dev0.json")
    by_provider = run_json("trace", file, "--by", "provider")["groups"]
    assert {group["name"]: group["count"] for group in by_provider} == {
        "VulkanExecutionProvider": 33,
        "CPUExecutionProvider": 40,
    }
    whole, part = trace.analyze(file), pickle.loads(pickle.dumps(trace.analyze(file, filter="VULKAN")))
    assert part.kernels == [kernel for kernel in whole.kernels if "Vulkan" in kernel.name]
    assert [part.kernels[span.kernel].median_us for span in part.timeline] == [
        span.duration_us for span in part.timeline
    ]


def test_the_table_fits_and_marks_short_kernels():
    text = trace.analyze(generated("1.26.0_ctrl")).to_text(width=80)
    assert max(map(len, text.splitlines())) <= 80
    assert "loop › mm" in text
    assert "~ too short" in text


def test_mistakes_are_explained(tmp_path):
    (tmp_path / "empty.json").touch()
    assert "profiling never ended" in run("trace", tmp_path / "empty.json", status=2).stderr
    assert "not a trace" in run("trace", data("models/yolox_nano.onnx"), status=2).stderr
    assert "3 usable runs" in run("trace", generated("1.21.1_basic"), "--warmup", 3, status=2).stderr
    with pytest.raises(onnxscope.InputError, match="--model"):
        trace.analyze(generated("1.21.1_basic"), dims={"batch": 1})
    with pytest.raises(FileNotFoundError):
        trace.analyze(tmp_path / "missing.json")


def test_with_its_model_every_mac_is_placed_once(tmp_path):
    model = data("models/yolox_nano.onnx")
    options = onnxruntime.SessionOptions()
    options.enable_profiling = True
    options.profile_file_prefix = str(tmp_path / "yolox")
    options.optimized_model_filepath = str(tmp_path / "optimized.onnx")
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    session.run(None, {value.name: np.zeros(value.shape, np.float32) for value in session.get_inputs()})
    file = session.end_profiling()
    for optimized in (None, options.optimized_model_filepath):
        report = trace.analyze(file, model, optimized)
        assert sum(row.macs or 0 for row in report.kernels + report.removed_nodes) == 522_553_408
        placed = [node for kernel in report.kernels for node in kernel.nodes] + [row.id for row in report.removed_nodes]
        assert sorted(placed) == list(range(len(report.nodes)))
    assert sum(kernel.macs or 0 for kernel in report.kernels) == 522_553_408
