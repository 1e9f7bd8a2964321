"""Traces of other devices than the processor. The expected figures are read off the events by hand."""

import json

import pytest

from support import data, run, run_json

PARTS = ["device_us", "copy_us", "host_us", "idle_us"]


def traced(name, *words):
    return run_json("trace", data("devices") / name, *words)


def by_operator(report):
    return {kernel["op_type"]: kernel for kernel in report["kernels"]}


def test_a_wait_for_the_device_is_no_work():
    report = traced("webgpu_fallback.json", "--model", data("devices/fallback.onnx"))
    latency, kernels = report["latency"], by_operator(report)
    assert latency["median_us"] == 13067 == pytest.approx(sum(latency[part] for part in PARTS))
    assert latency["device_us"] == 11538 + 368 + 466 and latency["kernels_us"] < latency["median_us"]
    assert kernels["MatMul"]["median_us"] == 11546 and kernels["MemcpyToHost"]["median_us"] < 500
    assert "provider-fallback" not in [finding["kind"] for finding in report["findings"]]
    assert "12.4 ms in the device's kernels" in run("trace", data("devices/webgpu_fallback.json")).stdout


@pytest.mark.parametrize("exact", [False, True])
def test_a_channels_last_convolution_has_its_activation(exact):
    optimized = ["--optimized", data("devices/webgpu_conv_optimized.onnx")] * exact
    report = traced("webgpu_conv.json", "--model", data("devices/conv.onnx"), *optimized)
    operators = {k["label"]: [report["nodes"][i]["op_type"] for i in k["nodes"]] for k in report["kernels"]}
    assert (operators["conv1"], operators["conv2"]) == (["Conv", "Relu"], ["Conv", "Sigmoid"])
    assert report["latency"]["median_us"] == 5247 == pytest.approx(sum(report["latency"][part] for part in PARTS))


def test_programs_that_change_with_the_shape():
    [kernel] = traced("webgpu_changing_shapes.json", "--warmup", 0)["kernels"]
    assert kernel["block_medians_us"] == [238453, 126720, 111, 81, 100, 95]


def test_events_that_overlap_are_not_summed():
    report = traced("openvino_plugin_conv.json", "--warmup", 4)
    [kernel] = report["kernels"]
    assert (kernel["time_source"], kernel["median_us"]) == ("device", 76042 - 75927)
    assert "untied-device-events" not in [warning["kind"] for warning in report["warnings"]]


@pytest.mark.parametrize("parent", ["parent_name", "ort_event_name"])
def test_cuda_copies_of_weights_inputs_and_outputs(tmp_path, parent):
    def event(category, name, start, duration, **arguments):
        thread = -1 if category == "Kernel" else 1
        return {"cat": category, "tid": thread, "ts": start, "dur": duration, "name": name, "args": arguments}

    events = [
        event("Session", "session_initialization", 0, 900),
        event("Kernel", "MemcpyHostToDevice", 100, 500, **{parent: "session_initialization"}),
        event("Kernel", "MemcpyHostToDevice", 1010, 20),
        event("Node", "conv_kernel_time", 1100, 600, op_name="Conv", provider="CUDAExecutionProvider"),
        event("Kernel", "sgemm", 1650, 200, **{parent: "conv_kernel_time"}),
        event("Kernel", "MemcpyDeviceToHost", 1900, 30),
        event("Session", "model_run", 1000, 1000),
    ]
    (tmp_path / "t.json").write_text(json.dumps(events))
    report = run_json("trace", tmp_path / "t.json")
    assert [report["latency"][part] for part in PARTS] == [200, 50, 550, 200]
    assert [warning["kind"] for warning in report["warnings"]] == ["single-run"]
