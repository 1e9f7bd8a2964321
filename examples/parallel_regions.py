"""Runs one operator, and prints what each of its parallel regions did."""

import dataclasses

import numpy as np

from onnxscope import runtime
from onnxscope.onnx import TensorProto, parser

x = TensorProto()
x.data_type = TensorProto.FLOAT
x.dims.append(100_000)
x.raw_data = np.linspace(-1, 1, 100_000, dtype=np.float32).tobytes()

model = parser.parse_model('<ir_version: 10, opset_import: ["" : 18]> g (float[N] x) => (float[N] y) { y = Abs(x) }')
collector = runtime.ParallelRegionCollector(capacity=8, hardware_counters=True)
options = runtime.RuntimeSessionOptions(parameters=runtime.RuntimeParameters(1), parallel_region_collector=collector)
context = runtime.RuntimeContext(runtime.KernelContext(runtime.default_opset(18)))
context.set("x", runtime.tensor_from_proto(x))
session = runtime.RuntimeSession(model, options)
session.run(context)
report = session.parallel_region_report()

print(f"y starts with {context.get('y')[0]}; {len(report.events)} recorded, {report.dropped_events} dropped")
for event in report.events:
    for name, value in dataclasses.asdict(event).items():
        print(f"  {name:<22}{'unavailable' if value is None else value}")
if report.counter_note:
    print(report.counter_note)
