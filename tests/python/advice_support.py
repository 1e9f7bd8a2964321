"""Traces with times of the test's choosing, on a machine with round limits."""

import json
from dataclasses import dataclass

import onnx

from runtime_support import model_of
from support import run_json

MACHINE = {
    "name": "round numbers",
    "threads": 2,
    "peaks": [{"dtype": "float32", "gflops_one_thread": 100, "gflops": 200}, {"dtype": "int8", "gflops": 800}],
    "bandwidths": [
        {"level": "L2", "bytes": 1 << 20, "gbps_one_thread": 100, "gbps": 200},
        {"level": "memory", "gbps_one_thread": 10, "gbps": 16},
    ],
}


@dataclass
class Kernel:
    name: str
    op_type: str
    us: float
    provider: str = "CPUExecutionProvider"
    inputs: tuple = ()
    outputs: tuple = ()
    parallel: bool = True
    wait_us: int = 0


def write_json(path, value):
    path.write_text(json.dumps(value))
    return path


def write_trace(path, kernels, threads=1, slowdowns=(1,) * 11):
    """One run for each of `slowdowns`, which multiplies every time in it. The first is the warm-up."""
    events, now, tasks = [], 0, 0

    def add(category, name, start, arguments):
        events.append(
            {
                "cat": category,
                "pid": 1,
                "tid": 1,
                "dur": now - start,
                "ts": start,
                "ph": "X",
                "name": name,
                "args": arguments,
            }
        )

    for slowdown in slowdowns:
        run_start = now = now + 10
        for index, kernel in enumerate(kernels):
            start, now, tasks = now, now + round(kernel.us * slowdown), tasks + kernel.parallel
            arguments = {"op_name": kernel.op_type, "provider": kernel.provider, "node_index": str(index)}
            arguments |= {"input_type_shape": kernel.inputs, "output_type_shape": kernel.outputs}
            if threads > 1:
                arguments["thread_scheduling_stats"] = {
                    "main_thread": {
                        "block_size": [1] * kernel.parallel,
                        "Run": now - start - kernel.wait_us,
                        "Wait": kernel.wait_us,
                    },
                    "sub_threads": {str(worker): {"num_run": tasks, "core": worker} for worker in range(1, threads)},
                }
            add("Node", f"{kernel.name}_kernel_time", start, arguments)
        add("Session", "SequentialExecutor::Execute", run_start, {})
        add("Session", "model_run", run_start, {})
    return write_json(path, events)


def write_model(path, text, opset=18, **weights):
    """Each node is named after its output."""
    model = onnx.load_from_string(model_of(text, opset, **weights))
    for node in model.graph.node:
        node.name = node.output[0]
    onnx.save(model, path)
    return path


def kernels_of(model, default_us=100, **times):
    """A kernel for each node, but for those whose time is None."""
    nodes = onnx.load(model).graph.node
    kernels = [Kernel(node.name, node.op_type, times.get(node.name, default_us)) for node in nodes]
    return [kernel for kernel in kernels if kernel.us is not None]


def traced(folder, kernels, model=None, machine=None, **options):
    """The report of `onnxscope trace`."""
    arguments = [write_trace(folder / "trace.json", kernels, **options)]
    arguments += ["--model", model] if model else []
    arguments += ["--machine", write_json(folder / "machine.json", machine)] if machine else []
    return run_json("trace", *arguments)
