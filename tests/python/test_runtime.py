"""The session: inputs, plans, memory, control flow and regions. The kernels have tests of their own."""

import dataclasses
import multiprocessing
import re
import runpy
import shutil
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest

from onnxscope import InputError, UnsupportedError, runtime
from runtime_support import assert_agree, model_of, normal, reference, session_of
from support import ROOT

ABS = model_of("(float[N] x) => (float[N] y) { y = Abs(x) }")
FLATTEN = model_of("""(float[A, B, 3] x) => (float[] y) <int64[1] any = {-1}> {
    a = Shape<end = 1>(x)  shape = Concat<axis = 0>(a, any)  r = Relu(x)  flat = Reshape(r, shape)  y = Neg(flat) }""")


def check(model, *feeds_of_runs, threads=1):
    session = session_of(model, threads)
    for feeds in feeds_of_runs * 2:
        assert_agree(session.run(feeds), reference(model, feeds))


def test_shapes_may_change_between_runs():
    check(FLATTEN, *({"x": normal(1 + n % 3, n, 3)} for n in range(1, 12)))


def test_threads_may_run_one_session_at_once():
    session = session_of(FLATTEN, 2)

    def work(seed):
        for size in 10, 9000, 10, 500:
            x = normal(2, size, 3, seed=seed)
            np.testing.assert_array_equal(session.run({"x": x})["y"], -np.maximum(x, 0).reshape(2, -1))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(24)))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_session_runs_in_a_forked_child():
    session, x = session_of(ABS, 2), normal(1 << 20)
    session.run({"x": x})
    child = multiprocessing.get_context("fork").Process(
        target=lambda: np.testing.assert_array_equal(session.run({"x": x})["y"], abs(x))
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_may_be_forked_while_other_threads_run():
    # Nearly all of a run is spent under the random stream's lock.
    model = model_of(
        """(float[N, 8] x) => (float[] y) {
        r = RandomUniformLike<low = 1.0, high = 1.0>(x)  y = MatMul(r, w) }""",
        w=np.ones((8, 2), np.float32),
    )
    collector = runtime.ParallelRegionCollector(1 << 16)
    session, x = session_of(model, 2, parallel_region_collector=collector), normal(20000, 8)
    stop = threading.Event()

    def keep_running():
        while not stop.is_set():
            session.run({"x": x})

    def run_in_child():
        collector.clear()
        np.testing.assert_array_equal(session.run({"x": x})["y"], 8)

    with ThreadPoolExecutor(3) as pool:
        runners = [pool.submit(keep_running) for _ in range(3)]
        try:
            for _ in range(20):
                child = multiprocessing.get_context("fork").Process(target=run_in_child)
                child.start()
                child.join(60)
                child.kill()
                assert child.exitcode == 0
        finally:
            stop.set()
    for runner in runners:
        runner.result()


def test_outputs_share_memory_with_nothing():
    session = session_of(
        model_of("""(float[2] x) => (float[2] same, float[2] stored, float[2] a, float[2] b, float[4] both) {
            same = Identity(x)  stored = Constant<value = float[2] {5, 6}>()
            a = Neg(x)  b = Identity(a)  c = Abs(x)  both = Concat<axis = 0>(a, c) }""")
    )
    x = np.float32([1, -2])
    runs = [session.run({"x": x}) for _ in range(3)]
    arrays = [x, *(array for outputs in runs for array in outputs.values())]
    assert not any(np.shares_memory(a, b) for i, a in enumerate(arrays) for b in arrays[:i])
    for array in arrays[1:]:
        array[:] = 0
    assert [y.tolist() for y in session.run({"x": x}).values()] == [[1, -2], [5, 6], [-1, 2], [-1, 2], [-1, 2, 1, 2]]


def random_graph(rng):
    """Views, in-place operators, joins, splits and unplannable steps, on values that are read again later."""
    sizes, lines = {"x": 4}, []
    for index in range(30):
        name, a = f"v{index}", rng.choice(list(sizes)[-6:])
        twin = rng.choice([other for other in sizes if sizes[other] == sizes[a]])
        other = rng.choice(list(sizes))
        choices = [(f"{name} = {op}({a})", 1) for op in ("Neg", "Tanh", "Identity", "Flatten")]
        choices += [(f"{name} = {op}({a}, {twin})", 1) for op in ("Add", "Sub")]
        choices += [(f"{name} = Reshape({a}, row)", 1)]
        choices += [(f"{name} = If(yes) <then_branch = t () => (float[] t{index}) {{ t{index} = Identity({a}) }},"
                     f"else_branch = e () => (float[] e{index}) {{ e{index} = Neg({twin}) }}>", 1)]  # fmt: skip
        if sizes[a] + sizes[other] <= 64:
            choices += [(f"{name} = Concat<axis = 1>({a}, {other})", 1 + sizes[other] / sizes[a])] * 3
        if sizes[a] % 2 == 0:
            choices += [(f"{name}_, {name} = Split<axis = 1, num_outputs = 2>({a})", 0.5)]
        line, growth = choices[rng.integers(len(choices))]
        lines.append(line)
        sizes[name] = round(sizes[a] * growth)
    outputs = ", ".join(f"float[] {name}" for name in rng.choice(list(sizes)[1:], 5, replace=False))
    return model_of(f"(float[1, 4] x, int64[2] row, bool yes) => ({outputs}) {{ {' '.join(lines)} }}")


@pytest.mark.parametrize("seed", range(40))
def test_sharing_memory_never_changes_a_result(seed):
    x = normal(1, 4, seed=seed)
    feeds = [{"x": x, "row": np.array([1, -1]), "yes": np.array(yes)} for yes in (True, False)]
    check(random_graph(np.random.default_rng(seed)), *feeds)
    np.testing.assert_array_equal(x, normal(1, 4, seed=seed))


@pytest.mark.parametrize(
    "step",
    [
        *(f"Transpose<perm = {perm}>(x)" for perm in ([1, 0, 2], [0, 2, 1], [2, 1, 0])),
        *(f"Slice(x, {bounds})" for bounds in ("first, far, last", "last, before, last, last")),
        "Cast<to = 1>(x)",
        "Dropout(x)",
    ],
)
def test_a_step_is_skipped_only_when_it_keeps_the_bytes(step):
    numbers = {"first": [0], "far": [99], "last": [-1], "before": [-99]}
    check(model_of(f"(float[2, 1, 3] x) => (float[] y) {{ y = {step} }}", **numbers), {"x": normal(2, 1, 3)})


def test_sizes_that_depend_on_the_data():
    model = model_of("""(float[N] x) => (float[] y) {
        size = Shape(x)  positive = Relu(x)  where = NonZero(positive)  picked = Gather(x, where)
        total = ReduceSum<keepdims = 0>(picked)  y = Expand(total, size) }""")
    check(model, *({"x": normal(size, seed=seed)} for size in (5, 8) for seed in range(3)))


LOOP = model_of("""(int64 trips, float limit, float[1] start) => (float[] grown, float[] sums) {
    yes = Constant<value = bool {1}>()
    grown, sums = Loop(trips, yes, start)
      <body = b (int64 i, bool go, float[?] old) => (bool more, float[?] new, float sum) {
        new = Concat<axis = 0>(old, start)  sum = ReduceSum<keepdims = 0>(new)  more = Less(sum, limit) }> }""")


def test_a_loop_ends_by_its_count_or_its_condition():
    cases = (0, 9), (3, 99), (50, 30)
    check(LOOP, *({"trips": np.array(n), "limit": np.array(top, "f"), "start": np.float32([2])} for n, top in cases))


def test_a_loop_without_a_condition_still_obeys_a_break():
    model = model_of("""(float step, int64 count) => (sum, sums) <float most = {5}> {
        sum, sums = Loop(count, "", step) <body = b (int64 i, bool c, float before) => (bool more, float after, seen) {
            after = Add(before, step)  more = Less(after, most)  seen = Identity(after) }> }""")
    check(model, *({"step": np.array(1.5, "f"), "count": np.array(count)} for count in (1, 2, 9)))


@pytest.mark.parametrize(
    ("body", "item"),
    [
        ("u = Neg(x)", (2, 3)),
        ("u = Transpose(state)", (3, 2)),
        ("u = Gather(x, i)", (3,)),
        ("n = Shape(state)  both = Concat<axis = 0>(n, n)  u = ConstantOfShape(both)", (2, 3, 2, 3)),
        ("u = NonZero(next)", (2, 0)),
        ("u = If(c) <then_branch = t () => (a) { a = Neg(state) }, else_branch = e () => (b) { b = Abs(x) }>", (2, 3)),
    ],
)
def test_a_loop_that_never_runs_gives_the_shape_that_its_items_would_have(body, item):
    model = model_of(f"""(float[N, 3] x, int64 count) => (last, y) {{
        last, y = Loop(count, "", x) <body = body (int64 i, bool c, state) => (c, next, u) {{
            next = Neg(state) {body} }}> }}""")
    session = session_of(model)
    for count in 0, 2, 0:
        y = session.run({"x": normal(2, 3), "count": np.array(count)})["y"]
        assert y.shape == (count, *item) or (count > 0 and 0 in item)


@pytest.mark.parametrize(
    ("opset", "node", "shapes", "expected"),
    [
        (18, "Scan<scan_output_axes = [1], {}>(first, x)", [(3,), (0, 2, 3)], (2, 0, 3)),
        (8, 'Scan<{}>("", first, x)', [(5, 3), (5, 0, 2, 3)], (5, 0, 2, 3)),
        (8, 'Scan<{}>("", first, x)', [(0, 3), (0, 4, 2, 3)], (0, 4, 2, 3)),
    ],
)
def test_a_scan_of_nothing_gives_the_shape_that_its_items_would_have(opset, node, shapes, expected):
    body = "num_scan_inputs = 1, body = b (state, item) => (next, u) { next = Neg(state)  u = Add(item, state) }"
    model = model_of(f"(float[] first, float[] x) => (last, y) {{ last, y = {node.format(body)} }}", opset)
    outputs = session_of(model).run({"first": normal(*shapes[0]), "x": normal(*shapes[1])})
    assert (outputs["last"].shape, outputs["y"].shape) == (shapes[0], expected)


@pytest.mark.parametrize(
    "draw",
    ["Dropout(ones, half, yes)", "Bernoulli(halves)", "RandomUniformLike(ones)", "RandomNormal<shape = [200]>()"],
)
@pytest.mark.parametrize("size", ["200", "N"])
@pytest.mark.parametrize(
    "place",
    [
        "y = {}",
        "y = If(yes) <then_branch = t () => (a) {{ a = {} }}, else_branch = e () => (b) {{ b = Neg(x) }}>",
        'y = Loop(two, "") <body = b (int64 i, bool c) => (c, a) {{ a = {} }}>',
    ],
)
def test_what_is_random_is_drawn_in_every_run(draw, size, place):
    model = model_of(f"""(float[{size}] x) => (y) <float half = {{0.5}}, bool yes = {{1}}, int64 two = {{2}}> {{
        n = Shape(x)  ones = ConstantOfShape<value = float[1] {{1}}>(n)  halves = Mul(ones, half)
        {place.format(draw)} }}""")
    session = session_of(model)
    draws = np.vstack([session.run({"x": normal(200)})["y"] for _ in range(3)])
    assert len(np.unique(draws, axis=0)) == len(draws)


def test_a_constant_is_computed_only_where_a_run_needs_it():
    # 32 GiB each.
    model = model_of("""(float[1] x, bool go) => (size, y) <int64[2] huge = {131072, 65536}> {
        dead = ConstantOfShape(huge)
        measured = ConstantOfShape(huge)  negated = Neg(measured)  size = Shape(negated)
        y = If(go) <else_branch = e () => (same) { same = Neg(x) }, then_branch = t () => (sum) {
            c = ConstantOfShape(huge)  sum = ReduceSum(c) }> }""")
    outputs = session_of(model).run({"x": np.float32([2]), "go": np.array(False)})
    assert (outputs["size"].tolist(), outputs["y"].tolist()) == ([131072, 65536], [-2])


def test_constants_are_folded_in_subgraphs_too():
    model = model_of("""(float[2] x, int64 count) => (y) <int64[2] whole = {1, 4}> {
        y = Loop(count, "", x) <body = b (int64 i, bool c, before) => (c, after) {
            real = Cast<to = 1>(whole)  roots = Sqrt(real)  after = Add(before, roots) }> }""")
    session = session_of(model)
    assert [kernel.op_type for kernel in session.kernels] == ["Loop", "Add"]
    assert session.run({"x": np.float32([0, 1]), "count": np.array(3)})["y"].tolist() == [3, 7]


def test_a_value_that_is_only_measured_takes_no_memory():
    model = model_of("""(float[N] x) => (size, y) <int64[1] huge = {4000000000}> {
        n = Shape(x)  count = Mul(n, huge)  c = ConstantOfShape<value = int32[1] {1}>(count)
        ends_the_plan = NonZero(x)  size = Size(c)  y = CastLike(ends_the_plan, c) }""")
    outputs = session_of(model).run({"x": np.float32([0, 1, 2])})
    assert (outputs["size"], outputs["y"].dtype, outputs["y"].tolist()) == (12_000_000_000, np.int32, [[1, 2]])


def test_a_sparse_constant_is_spread_out_only_for_its_elements():
    model = onnx.load_from_string(model_of("(float[3] x) => (size, y) { size = Shape(huge)  y = Add(x, small) }"))
    for name, length in ("huge", 1 << 33), ("dead", 1 << 33), ("small", 3):
        parts = onnx.numpy_helper.from_array(np.float32([7]), name), onnx.numpy_helper.from_array(np.int64([1]))
        model.graph.sparse_initializer.append(onnx.helper.make_sparse_tensor(*parts, [length]))
    outputs = session_of(model.SerializeToString()).run({"x": np.float32([1, 1, 1])})
    assert (outputs["size"].tolist(), outputs["y"].tolist()) == ([1 << 33], [1, 8, 1])


def test_an_endless_loop_answers_ctrl_c():
    endless = model_of("""(float x) => (float y) {
        y = Loop("", "", x) <body = b (int64 i, bool go, float a) => (bool go, float a) {}> }""")
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_REAL, 0.1)
            session_of(endless).run({"x": np.float32(1)})
    finally:
        signal.signal(signal.SIGALRM, previous)


def test_scan_follows_its_axes_and_directions():
    model = model_of("""(float[2, 4] start, float[2, N, 4] x) => (float[] end, float[] steps) {
        end, steps = Scan(start, x) <num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1],
            scan_output_axes = [-1], scan_output_directions = [1],
            body = b (float[2, 4] old, float[2, 4] item) => (float[2, 4] new, float[2, 4] shown) {
                new = Add(old, item)  shown = Mul(new, start) }> }""")
    check(model, {"start": normal(2, 4), "x": normal(2, 3, 4)})


def test_a_branch_that_the_shapes_contradict_fails_only_when_taken():
    session = session_of(
        model_of("""(bool c, float[3] x) => (float[] y) <int64[1] axes = {0}> {
            y = If(c) <then_branch = t () => (float[] a) { a = Squeeze(x, axes) },
                       else_branch = e () => (float[] b) { b = Neg(x) }> }""")
    )
    with pytest.raises(InputError, match="Squeeze"):
        session.run({"c": np.array(True), "x": normal(3)})
    np.testing.assert_array_equal(session.run({"c": np.array(False), "x": normal(3)})["y"], -normal(3))


def test_a_value_that_changes_its_type_is_an_error():
    model = model_of("""(bool c, float[3] x) => (float[] z) {
        y = If(c) <then_branch = t () => (int8[] a) { a = Cast<to = 3>(x) },
                   else_branch = e () => (float[] b) { b = Neg(x) }>
        z = Abs(y) }""")
    with pytest.raises(InputError, match="'y' must be float32, but it is int8"):
        session_of(model).run({"c": np.array(True), "x": normal(3)})


@pytest.mark.parametrize(
    ("feeds", "message"),
    [
        ({}, "the input 'x' is missing"),
        ({"z": normal(1, 1, 3)}, "no input 'z': its inputs are x"),
        ({"x": normal(1, 1, 3), "z": normal(1)}, "no input 'z'"),
        ({"x": np.zeros((1, 1, 3))}, "'x' must be float32, but it is float64"),
        ({"x": [normal(1, 1, 3)]}, "'x' must be float32, but it is sequence<float32>"),
        ({"x": None}, "'x' must be float32, but it is empty"),
        ({"x": normal(1, 3)}, "'x' must have the shape [A, B, 3], but it has [1, 3]"),
        ({"x": normal(1, 1, 4)}, "but it has [1, 1, 4]"),
    ],
)
def test_wrong_inputs_are_errors(feeds, message):
    with pytest.raises(InputError, match=re.escape(message)):
        session_of(FLATTEN).run(feeds)


def test_inputs_may_be_strided_unaligned_or_big_endian():
    x = normal(10)
    unaligned = np.frombuffer(b"." + x.tobytes(), np.float32, offset=1)
    for given in x[::-2], unaligned, x.astype(">f4"), x[:0]:
        np.testing.assert_array_equal(session_of(ABS).run({"x": given})["y"], abs(given))


def test_a_session_survives_an_error_in_a_kernel():
    session = session_of(model_of("(float[3] x, int64[1] i) => (float[1] y) { [pick] y = Gather(x, i) }"))
    with pytest.raises(InputError, match="'pick'"):
        session.run({"x": normal(3), "i": np.array([3])})
    assert session.run({"x": normal(3), "i": np.array([2])})["y"] == normal(3)[2]


def test_every_refusal_is_listed_at_once():
    model = model_of("""(float[2] x, string[2] s) => (float[2] d, string[2] e) {
        [first] a = acme.Magic(x)  b = acme.Magic(a)  c = Relu<colour = 1>(x)  d = Add(b, c)  e = Sqrt(s) }""")
    with pytest.raises(UnsupportedError) as refusal:
        session_of(model)
    for part in "acme.Magic: the operator is unknown, at node 'first' (Magic) and 1 more", "'colour'", "Sqrt: ":
        assert part in str(refusal.value)


def test_initializers_among_the_inputs_are_constants_unless_asked():
    model = model_of("(float[2] x, float[2] w) => (float[2] y) { v = Neg(w)  y = Add(x, v) }", w=np.float32([1, 2]))
    x = np.float32([10, 10])
    assert [kernel.op_type for kernel in session_of(model).kernels] == ["Add"]
    with pytest.raises(InputError, match="override_initializers"):
        session_of(model).run({"x": x, "w": x})
    session = session_of(model, override_initializers=True)
    assert session.run({"x": x})["y"].tolist() == [9, 8]
    assert session.run({"x": x, "w": x})["y"].tolist() == [0, 0]


def test_the_backend_runs_single_nodes_by_their_opset():
    node, x = onnx.helper.make_node("Softmax", ["x"], ["y"]), np.zeros((1, 2, 4), np.float32)
    np.testing.assert_allclose(runtime.backend.run_node(node, [x], opset_version=11)["y"], 1 / 8)
    np.testing.assert_allclose(runtime.backend.run_node(node, [x], opset_version=13)[0], 1 / 4)
    assert not runtime.backend.is_compatible(ABS, "CUDA")


def regions_of(threads, runs, size=1 << 22, **collector):
    session = session_of(ABS, threads, parallel_region_collector=runtime.ParallelRegionCollector(**collector))
    for _ in range(runs):
        session.run({"x": np.ones(size, np.float32)})
    return session.parallel_region_report()


def test_regions_are_recorded_until_the_collector_is_full():
    report = regions_of(threads=2, runs=5, capacity=3)
    assert report.dropped_events == 2
    assert [event.run_id for event in report.events] == [1, 2, 3]
    for event in report.events:
        assert (event.node, event.parent_region_id, event.requested_threads, event.admitted_threads) == (0, None, 2, 2)
        assert event.observed_threads == len(event.workers)
        assert sum(share.iterations for share in event.workers) == event.total_iterations
        assert 0 < event.cpu_utilization <= 1.01
        assert (event.counter_status, event.cpu_cycles, event.ipc) == ("disabled", None, None)
        source = (ROOT / event.file_name[event.file_name.rindex("src/onnxscope") :]).read_text().splitlines()
        assert any("parallel_for" in line for line in source[max(event.line - 12, 0) : event.line])
    with pytest.raises(dataclasses.FrozenInstanceError):
        report.events[0].line = 0


def test_a_report_needs_a_collector():
    with pytest.raises(InputError, match="without a parallel_region_collector"):
        session_of(ABS).parallel_region_report()


def test_instruction_counts_agree_with_perf_stat():
    report = regions_of(threads=1, runs=1, capacity=1, hardware_counters=True)
    if report.events[0].counter_status != "valid" or not shutil.which("perf"):
        pytest.skip(report.counter_note or "perf is not installed")
    script = "import sys; from test_runtime import *; r = regions_of(1, 1, int(sys.argv[1]), hardware_counters=True)"

    def counted(size):
        command = ["perf", "stat", "-x,", "-e", "instructions:u", sys.executable, "-c"]
        command += [f"{script}; print(r.events[0].retired_instructions)", str(size)]
        result = subprocess.run(command, cwd=ROOT / "tests/python", capture_output=True, text=True, check=True)
        return np.array([int(result.stdout), int(re.findall(r"(?m)^(\d+),,", result.stderr)[0])])

    ours, whole_process = counted(1 << 28) - counted(1 << 20)
    assert whole_process / 4 < ours < whole_process * 1.1  # NumPy's filling of the input is the rest


def test_the_example_prints_its_one_region():
    printed = subprocess.check_output([sys.executable, ROOT / "examples/parallel_regions.py"], text=True)
    assert "y starts with 1.0; 1 recorded, 0 dropped" in printed
    assert re.search(r"total_iterations +100000\n.*requested_threads +1\n", printed, re.DOTALL)


def test_the_manuals_operator_table_is_current():
    tool = runpy.run_path(str(ROOT / "tools/runtime_operators.py"))
    assert tool["PAGE"].read_text(encoding="utf-8") == tool["current_page"](), "run tools/runtime_operators.py"
