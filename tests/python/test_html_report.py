"""The HTML report, driven in Chromium."""

import json
import os
import shutil

import pytest
from onnx import TensorProto, helper
from playwright.sync_api import expect, sync_playwright

import onnxscope
from decoder_support import decoder
from onnxscope import cost, trace
from support import ROOT, data, run

SAVED = ROOT / "tests/python/reports_v1"
HOSTILE = "</script><img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if chromium is None and os.environ.get("ONNXSCOPE_REQUIRE_TEST_DATA") != "1":
        pytest.skip("Chromium is missing: apt install chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a report. The test fails if the page logs an error, opens a dialog or asks for anything."""
    page = browser.new_page(viewport={"width": 1400, "height": 900})
    problems = []
    page.on("console", lambda message: problems.append(message.text))
    page.on("pageerror", problems.append)
    page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: request.url.endswith("/report.html") or problems.append(request.url))

    def open_report(report):
        if isinstance(report, str):
            (tmp_path / "report.html").write_text(report, "utf-8")
        elif report is not None:
            report.save(tmp_path / "report.html")
        page.goto((tmp_path / "report.html").as_uri())
        return page

    yield open_report
    page.close()
    assert problems == []


def made_up_profile(folder, count):
    """A saved report with every section that the page draws."""
    names = [HOSTILE] + [f"/block.{index // 50}/part.{index // 10}/op{index}" for index in range(1, count)]
    output = {"name": HOSTILE, "dtype": "float32", "shape": [1, 64, "seq"]}
    rows = [{"name": name, "op_type": f"Op{i % 9}", "module": name.rpartition("/")[0]} for i, name in enumerate(names)]
    report = {
        "format": "onnxscope-report",
        "version": 1,
        "command": "profile",
        "model": {"path": HOSTILE, "metadata": [{"key": HOSTILE, "value": "<!--<script>"}]},
        "latency": {"runs": 5, "median_us": 1e6},
        "machine": {"peaks": [{"dtype": "float32", "gflops": 100}], "bandwidths": [{"level": "memory", "gbps": 20}]},
        "findings": [{"kind": "slow", "message": HOSTILE, "remedy": HOSTILE, "kernels": [7]}],
        "warnings": [{"kind": "odd", "message": HOSTILE}],
        "nodes": [row | {"id": i, "live_bytes": 1000 + i, "outputs": [output]} for i, row in enumerate(rows)],
        "kernels": [
            row
            | {
                "label": row["name"],
                "nodes": [i],
                "median_us": count - i,
                "gflops": 1 + i % 90,
                "intensity": 1 + i % 70,
            }
            for i, row in enumerate(rows)
        ],
        "timeline": [
            {"kernel": i, "lane": f"worker {i % 2}", "start_us": 10 * i, "duration_us": 9} for i in range(count)
        ],
    }
    (folder / "report.json").write_text(json.dumps(report))
    return onnxscope.Report.load(folder / "report.json")


def expect_selected(page, position, name):
    expect(page.locator(f".chart[data-selected='{position}']")).to_have_count(4)
    expect(page.locator("tr[aria-selected=true] td").first).to_have_text(name)
    expect(page.locator(".details h3")).to_have_text(name)


def test_names_stay_text_and_a_selection_shows_everywhere(show, tmp_path):
    page = show(made_up_profile(tmp_path, 30))
    expect_selected(page, 0, HOSTILE)
    expect(page.locator(".details")).to_contain_text("float32[1×64×seq]")
    assert page.locator("img").count() == 0

    page.get_by_label("Findings").get_by_role("button").click()
    expect_selected(page, 7, "/block.0/part.0/op7")
    page.get_by_role("gridcell", name="/block.0/part.1/op12").click()
    expect_selected(page, 12, "/block.0/part.1/op12")
    page.keyboard.press("ArrowDown")
    expect_selected(page, 13, "/block.0/part.1/op13")

    memory = page.get_by_label("Activation memory").locator(".chart")
    memory.click(position={"x": memory.bounding_box()["width"] - 5, "y": 100})
    expect_selected(page, 29, "/block.0/part.2/op29")
    page.keyboard.press("Home")
    expect_selected(page, 0, HOSTILE)


def test_ten_thousand_kernels_sort_and_search_in_few_elements(show, tmp_path):
    page = show(made_up_profile(tmp_path, 10_000))
    assert all(table.locator("tr").count() < 60 for table in page.locator("table").all())
    page.get_by_label("One run").locator(".chart").press("End")
    expect_selected(page, 9999, "/block.199/part.999/op9999")

    first = page.locator("tr[aria-selected] td").first
    page.get_by_label("Search Kernels").fill("part.431/ op")
    expect(page.locator("tr[aria-selected]")).to_have_count(10)
    expect(first).to_have_text("/block.86/part.431/op4310")
    page.get_by_role("region", name="Kernels").get_by_role("button", name="Time").dblclick()
    expect(first).to_have_text("/block.86/part.431/op4319")


def test_modules_are_summed_by_block_and_by_class(show):
    page = show(cost.analyze(data("models/gpt2_past_fp32.onnx")))
    modules = page.get_by_role("region", name="Modules")
    expect(modules.get_by_role("row", name="/transformer/h.*/mlp/c_fc Linear")).to_be_visible()
    modules.get_by_label("Add up").select_option("class")
    expect(modules.get_by_role("row", name="Linear").get_by_role("cell").first).to_have_text("Linear")
    expect(page.get_by_role("gridcell", name="/transformer/h.0/mlp/c_fc/MatMul")).to_be_visible()
    expect(page.get_by_role("region", name="Model", exact=True)).to_contain_text("Input past_{0..4}")


def test_the_theme_follows_the_system_and_the_button(show):
    page = show(trace.analyze(data("traces/generated/1.26.0_ctrl.json")))
    page.emulate_media(color_scheme="dark")
    expect(page.locator("html")).to_have_css("color-scheme", "dark")
    page.get_by_role("button", name="Light or dark").press("Enter")
    expect(page.locator("html")).to_have_css("color-scheme", "light")


@pytest.mark.parametrize(
    ("arguments", "heading"),
    [
        (["cost", "models/yolox_nano.onnx"], "Activation memory"),
        (["compare", "models/mnist_ext/mnist.onnx", "models/mnist_ext/mnist.onnx"], "Outputs"),
        (["inspect", "models/yolox_nano.onnx"], "Weights"),
        (["trace", "traces/generated/1.26.0_norun.json"], "Warnings"),
        (["diff", *(f"traces/published/vulkan_plugin_llm_if_dev{n}.json" for n in (0, 1))], "Changes"),
    ],
)
def test_each_command_has_its_page(show, tmp_path, arguments, heading):
    run(arguments[0], *map(data, arguments[1:]), "-o", tmp_path / "report.html")
    page = show(None)
    expect(page.get_by_role("heading", name=heading)).to_be_visible()
    for slip in ("undefined", "null", "NaN ", "[object"):
        expect(page.locator("body")).not_to_contain_text(slip, use_inner_text=True)


def test_candidates_are_drawn_with_their_intervals(show, tmp_path):
    rows = [
        {"label": "a", "reference": True, "speedup": 1, "speedup_low": 1, "speedup_high": 1, "verdict": "same"},
        {"label": HOSTILE, "speedup": 2, "speedup_low": 1, "speedup_high": 4, "verdict": "noise"},
        {"label": "c", "failure": "no such kernel"},
    ]
    saved = {"format": "onnxscope-report", "version": 1, "command": "compare", "comparison": {}, "candidates": rows}
    (tmp_path / "report.json").write_text(json.dumps(saved))
    page = show(onnxscope.Report.load(tmp_path / "report.json"))
    chart = page.get_by_role("region", name="Speed-up")
    for text in HOSTILE, "2.00×", "no such kernel":
        expect(chart).to_contain_text(text)
    first, second = (
        box["x"] + box["width"] / 2 for box in (each.bounding_box() for each in chart.locator(".point").all())
    )
    interval = chart.locator(".range").last.bounding_box()
    assert (interval["x"], interval["x"] + interval["width"] / 2) == pytest.approx((first, second), abs=1)
    expect(page.get_by_role("region", name="Candidates")).to_contain_text("cannot tell")


def test_a_notebook_gets_the_page_in_a_frame(show):
    ends = [[helper.make_tensor_value_info(name, TensorProto.FLOAT, [2])] for name in "xy"]
    graph = helper.make_graph([helper.make_node("Relu", ["x"], ["y"], name=f'"{HOSTILE}&amp;')], "g", *ends)
    cell = cost.analyze(helper.make_model(graph))._repr_html_()
    frame = show(f"<meta charset=utf-8>{cell}").frame_locator("iframe")
    expect(frame.locator(".details h3")).to_have_text(f'"{HOSTILE}&amp;')


@pytest.mark.parametrize("estimate", [False, True])
def test_a_decoder_has_its_rate_plotted_under_the_limit(show, tmp_path, estimate):
    model = decoder("grouped")
    model.graph.node[-1].name = HOSTILE
    machine = tmp_path / "machine.json"
    machine.write_text('{"peaks": [{"dtype": "float32", "gflops": 900}], "bandwidths": [{"level": "x", "gbps": 900}]}')
    options = {"prompt": 8, "tokens": 2, "sweep": ("batch", [1, 2]), "machine": machine}
    page = show(onnxscope.llm(model, engine="builtin", estimate=estimate, **options))
    expect(page.locator(".figures")).to_contain_text("tokens/s")
    expect(page.get_by_role("region", name="Rate against context")).to_contain_text("batch 2")
    expect(page.get_by_role("region", name="Steps").locator("tbody tr")).to_have_count(6)
    expect(page.get_by_role("region", name="A step's time")).to_have_count(0 if estimate else 1)
    expect(page.get_by_role("cell", name=HOSTILE)).to_have_count(0 if estimate else 6)


def test_tuning_shows_what_was_done_and_every_candidate(show, tmp_path):
    report = json.loads((SAVED / "tune.json").read_text("utf-8"))
    report["tuning"]["code"] = report["candidates"][-1]["label"] = HOSTILE
    (tmp_path / "tune.json").write_text(json.dumps(report))
    page = show(onnxscope.Report.load(tmp_path / "tune.json"))
    expect(page.locator(".figures")).to_contain_text("measured afresh")
    expect(page.get_by_role("region", name="What was done").locator("code")).to_have_text(HOSTILE)
    expect(page.get_by_role("region", name="Speed against error")).to_be_visible()
    rows = page.get_by_role("region", name="Candidates").locator("tbody tr")
    expect(rows).to_have_count(len(report["candidates"]))
    expect(rows.last).to_contain_text(HOSTILE)


def test_layers_show_where_they_part(show, tmp_path):
    report = json.loads((SAVED / "layers.json").read_text("utf-8"))
    report["tensors"][report["layers"]["worst"]]["label"] = HOSTILE
    (tmp_path / "layers.json").write_text(json.dumps(report))
    page = show(onnxscope.Report.load(tmp_path / "layers.json"))
    expect(page.get_by_role("region", name="Where they part")).to_contain_text(HOSTILE)
    expect(page.get_by_role("region", name="Error along the graph")).to_be_visible()
    expect(page.get_by_role("region", name="Layers").locator("tbody tr")).to_have_count(len(report["tensors"]))
