"""What the views show of awkward sweeps, and of those with repeats, objectives or ancestors."""

import shutil
import statistics
import subprocess
import sys
import zipfile

import pytest
import torch
from safetensors.torch import save_file

from dashboard.steps import change_catalog, chosen_by_the_command, drag_along
from harness import ROOT, rung, wait_until
from sweeps.toy import Sweep, epochs, one_each

pytestmark = pytest.mark.system

OUT_OF_MEMORY = {"do": "raise"}


def listed(browser, container):
    """The names and values in a list of pairs."""
    return list(zip(browser.texts(f"{container} dt"), browser.texts(f"{container} dd")))


def test_the_python_shown_runs_on_what_is_downloaded(browser, runs, page_of, tmp_path):
    sweep = Sweep(runs, "digits")
    small = ["--set=trials=1", "--set=scheduler.max_epochs=1", "--set=resources.ranks=1"]
    rung("run", ROOT / "examples/digits/sweep.yaml", "--dir", sweep.dir, "--cpus=1", *small)
    browser.open(page_of(sweep))
    weights = shutil.copy(browser.download("Download weights"), tmp_path)
    onnx = browser.download("ONNX").read_bytes()
    browser.click(".offer button", "Copy")
    browser.click("#filter")
    program = browser.text(".code")
    assert browser.paste().split() == program.split()

    ran = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    assert ran.strip().strip("[]'") in list("0123456789")
    printed = rung("best", sweep.dir, "--code", "--out", weights, "--force").stdout
    assert program == printed.replace(f"{tmp_path}/", "")
    rung("best", sweep.dir, "--out", tmp_path / "model.onnx")
    assert onnx == (tmp_path / "model.onnx").read_bytes()
    browser.find("#filter").clear()


def test_a_trial_s_own_files_are_offered(browser, runs, page_of, tmp_path):
    tensors = {"w": torch.arange(6.0)}
    save_file(tensors, tmp_path / "model.safetensors")
    copy = f"mkdir out; cp {tmp_path}/model.safetensors out; echo {{}} >out/config.json"
    script = {"run": ["sh", "-c", f"{copy}; echo val_loss=1"], "weights": "out", "holds": "last"}
    own = Sweep(runs, "own", trials=1, script=script, scheduler=epochs(1))
    own.run()
    browser.open(page_of(own))
    assert "config.json" in browser.text(".offer") and "No weights" not in browser.text()
    assert browser.texts(".buttons a") == ["Download weights", "Whole folder"]
    assert torch.load(browser.download("Download weights"))["w"].equal(tensors["w"])
    with zipfile.ZipFile(browser.download("Whole folder")) as archive:
        archive.extractall(tmp_path / "unpacked")
    rung("best", own.dir, "--out", f"{tmp_path}/copied/own-trial-0-epoch-1/")
    subprocess.run(["diff", "-r", tmp_path / "unpacked", tmp_path / "copied"], check=True)

    space = {"size": 0, "files": ["model.pt"]}
    junk = Sweep(runs, "junk", trials=1, space=space, scheduler=epochs(1))
    junk.run()
    browser.open(page_of(junk))
    browser.click("a", "Download weights")
    wait_until(lambda: "The download failed" in browser.text(".outcome"))
    assert "model.pt" in browser.text(".outcome")


def test_failures_divergence_and_narrow_ranges(browser, runs, page_of):
    cases = [
        {"beta": 0.998 + index / 20_000, "batch": 32, "losses": [2, 1 + index / 10], "fault": None}
        for index in range(20)
    ]
    cases[5]["losses"] = [1e6, 1e30]
    for index in (7, 11, 15):
        cases[index].update(batch=512, fault=OUT_OF_MEMORY)
    space = {
        "beta": {"uniform": [0.998, 0.999]},
        "batch": {"choice": [32, 512]},
        "losses": {"choice": [case["losses"] for case in cases]},
        "fault": {"choice": [None, {"value": OUT_OF_MEMORY}]},
    }
    sweep = Sweep(runs, "awkward", trials=20, space=space, start_with=cases, scheduler=epochs(2))
    sweep.run()

    def top(description):
        axis = browser.chart(description, "layout")["yaxis"]
        return 10 ** axis["range"][1] if axis["type"] == "log" else axis["range"][1]

    address = page_of(sweep)
    browser.open(address)
    assert top("Learning curves") < 4 and top("Best value over time") < 4
    browser.click(".legend button", "show")
    assert top("Learning curves") > 1e30

    browser.open(address + "&view=parameters")
    assert top("val_loss against beta") < 4
    assert {("beta", "0.99805 to 0.99815"), ("batch", "512 (all 3)")} <= set(
        listed(browser, "#importance")
    )
    assert browser.chart("val_loss against batch")[1]["customdata"] == [7, 11, 15]
    assert len(browser.texts(".trial.failed")) == 3

    browser.press("1")
    browser.click("a", "3 failed")
    assert browser.column("trial") == ["7", "11", "15"]
    assert browser.errors() == []


def test_a_value_that_always_fails_hides_no_other_parameter(browser, runs, page_of):
    cases = [{"lr": step / 24, "batch": 32, "losses": [step], "fault": None} for step in range(24)]
    for case in cases[::2]:
        case.update(batch=512, fault=OUT_OF_MEMORY)
    space = {
        "lr": {"uniform": [0, 1]},
        "batch": {"choice": [32, 512]},
        "losses": {"choice": [case["losses"] for case in cases]},
        "fault": {"choice": [None, {"value": OUT_OF_MEMORY}]},
    }
    sweep = Sweep(runs, "fatal", trials=24, space=space, start_with=cases, scheduler=epochs(1))
    sweep.run()
    browser.open(page_of(sweep) + "&view=parameters")
    texts = browser.texts("#importance .bars > span")
    shares = {name: int(share[:-1]) for name, share in zip(texts[::2], texts[1::2])}
    assert shares["lr"] > 60 and shares["batch"] > 60


def test_the_timeline_of_a_resumed_sweep(browser, runs, page_of):
    sweep = Sweep(
        runs,
        "resumed",
        **one_each("fault", [None, OUT_OF_MEMORY, None]),
        trials=1,
        scheduler=epochs(1),
    )
    sweep.run(cpus=1)
    sweep.resume("--trials=3", cpus=4)
    # A run of 100 s, a night's rest, and a run of 50 s in which trial 1 fails at once.
    change_catalog(
        sweep,
        """UPDATE runs SET started = 1000, ended = 1100 WHERE rowid = 1;
           UPDATE runs SET started = 50000 WHERE rowid = 2;
           UPDATE progress SET started = 50000, updated = 50050;
           UPDATE attempts SET slot = 'host/0', started = 1000, ended = 1090 WHERE trial = 0;
           UPDATE attempts SET slot = 'host/0', started = 50010, ended = 50010 WHERE trial = 1;
           UPDATE attempts SET slot = 'host/1', started = 50000, ended = 50040 WHERE trial = 2""",
    )
    address = page_of(sweep)
    browser.open(address)
    assert ("Run time", "2m 30sin 2 runs") in listed(browser, ".tiles")
    for where in ["trial=2", ""]:
        browser.open(f"{address}&view=timeline&where={where}")
        assert browser.column("slot") == [f"host/{number}" for number in range(4)]
        assert browser.column("busy") == ["64%", "80%", "0%", "0%"]
    crosses = browser.chart("Timeline of slots")[-1]
    assert (crosses["x"], crosses["customdata"]) == ([110], [1])

    x, y = browser.centre(".nsewdrag")
    browser.drag((x - 200, y), (x, y))
    zoomed = browser.chart("Timeline of slots", "layout")["xaxis"]
    change_catalog(sweep, "UPDATE progress SET updated = 50200")
    wait_until(lambda: browser.column("busy")[0] == "31%")
    browser.settle()
    assert browser.chart("Timeline of slots", "layout")["xaxis"] == zoomed
    assert 90 in [trace["x"][0] for trace in browser.chart("Timeline of slots")]


def test_the_pareto_front_and_its_constraints(browser, runs, page_of):
    sizes = [(0.3, 50, 9), (0.4, 40, 4), (0.5, 45, 3), (0.6, 10, 5), (0.7, 5, 6)]
    cases = [{"losses": [loss], "extra": {"size": size, "ms": ms}} for loss, size, ms in sizes]
    space = {name: {"choice": [{"value": case[name]} for case in cases]} for name in cases[0]}
    rules = {"objectives": {"val_loss": "min", "size": "min"}, "constraints": ["ms <= 5"]}
    sweep = Sweep(
        runs, "pareto", trials=5, space=space, start_with=cases, scheduler=epochs(1), **rules
    )
    sweep.run()
    address = page_of(sweep)
    browser.open(address)
    browser.click("#tabs a", "Trade-offs")
    assert browser.column("trial") == [str(each["trial"]) for each in sweep.best("--pareto")]
    staircase, points = browser.chart("Trade-offs")
    assert (staircase["x"], staircase["y"]) == ([10, 40], [0.6, 0.4])
    colours = dict(zip(points["customdata"], points["marker"]["color"]))
    assert colours[0] == colours[4] and len(set(colours.values())) == 4

    browser.find('[aria-label="Horizontal axis"]').send_keys("ms")
    browser.settle()
    line, shade = browser.chart("Trade-offs", "layout")["shapes"]
    assert line["x0"] == line["x1"] == shade["x0"] == 5 < shade["x1"]
    browser.open(address + "&trial=0")
    assert "No epoch meets ms <= 5" in browser.text()
    assert browser.errors() == []


def test_repeats_as_mean_and_spread(browser, runs, page_of):
    folds = [[0, 0.5, 0.4], [0.2, 0.1, 0.3]]
    sweep = Sweep(runs, "repeats", **one_each("folds", folds), repeats=3, scheduler=epochs(7))
    sweep.run()
    address = page_of(sweep)
    browser.open(address + "&view=repeats")
    singles, means = browser.chart("Repeats")
    assert singles["x"] == pytest.approx([0.19, 0.29, 0.39, 0.09, 0.49, 0.59])
    assert means["x"] == pytest.approx([0.29, 0.39])
    assert means["error_x"]["array"] == pytest.approx([0.1, statistics.stdev(folds[0])])
    assert browser.column("mean val_loss") == ["0.29 ± 0.1", "0.39 ± 0.26"]
    browser.press("4")
    assert browser.column("configuration") == list("111000")
    assert browser.errors() == []


def test_ancestry_and_schedules(browser, runs, page_of):
    scheduler = {"type": "pbt", "population": 4, "every": 1, "max_epochs": 6, "mutate": ["x"]}
    sweep = Sweep(runs, "pbt", seed=1, space={"x": {"uniform": [0.5, 1]}}, scheduler=scheduler)
    sweep.run()
    line = sweep.best()["ancestry"]
    assert len(line) > 1
    address = page_of(sweep)
    browser.open(address)
    assert browser.chart("Learning curves")[-1]["x"][:6] == [1, 2, 3, 4, 5, 6]
    browser.click("#tabs a", "Ancestry")
    assert browser.column("trial") == [str(each["trial"]) for each in line]
    spans = [text.split(" to ") for text in browser.column("epochs")]
    assert [(int(span[0]), int(span[-1])) for span in spans] == [
        (each["from_epoch"], each["to_epoch"]) for each in line
    ]
    rates = browser.chart("Schedules of x")[-1]["y"][:-1]
    assert list(dict.fromkeys(rates)) == list(dict.fromkeys(e["config"]["x"] for e in line))
    drawn = {id for trace in browser.chart("Family tree") for id in trace["customdata"]}
    assert drawn == set(range(len(sweep.trials())))

    # Halfway between two epochs, a line has no point of its own.
    tree = browser.chart("Family tree")[0]
    x, y, ids = tree["x"], tree["y"], tree["customdata"]
    level = [
        i for i in range(1, len(x)) if y[i] is not None and y[i] == y[i - 1] and x[i] > x[i - 1]
    ]
    for index in level[-3:]:
        browser.drag(*[browser.point("Family tree", x[index] - 0.5, y[index])] * 2, steps=0)
        assert wait_until(lambda: browser.text(".heading")).startswith(f"Trial {ids[index]} ")
        browser.back()
    browser.press("4")
    parents = dict(zip(browser.column("trial"), browser.column("parent")))
    assert parents[str(line[-1]["trial"])] == str(line[-2]["trial"])
    assert browser.errors() == []


def test_a_child_s_schedule_ends_at_its_result(browser, runs, page_of):
    scheduler = {"type": "pbt", "population": 4, "every": 5, "max_epochs": 10, "mutate": ["x"]}
    sweep = Sweep(runs, "past", seed=1, space={"x": {"uniform": [0.5, 1]}}, scheduler=scheduler)
    sweep.run("--set=rank_by=best")
    child = next(trial["trial"] for trial in sweep.trials() if trial["parent"] is not None)
    assert sweep.best("--trial", child)["ancestry"][-1]["to_epoch"] == 7
    browser.open(f"{page_of(sweep)}&trial={child}")
    assert browser.column("epochs") == ["1 to 5", "6 to 7"]


def test_trials_side_by_side(browser, runs, page_of):
    space = {"x": {"choice": [0.300001, 0.300002, 0.9]}, "depth": 3}
    sweep = Sweep(runs, "three", search="grid", space=space, scheduler=epochs(2))
    sweep.run()
    address = page_of(sweep)
    browser.open(address + "&view=trials")
    for trial in (1, 0):
        browser.click(f'[aria-label="Compare trial {trial}"]')
    browser.click("a", "Compare 2 trials")
    assert browser.texts("tbody tr:nth-child(2) td") == ["x", "0.300002", "0.300001"]
    assert browser.texts("mark") == ["0.300001"] and "depth" not in browser.text()
    browser.click("label input")
    assert browser.texts("tbody tr:nth-child(3) td") == ["depth", "3", "3"]

    browser.click('[aria-label="Add trials"]')
    browser.press("2, 12\n")
    assert "no trial 12" in browser.find(".adder").get_property("validationMessage")
    browser.retype(".adder", "1, 2\n")
    browser.click('[aria-label="Remove trial 0"]')
    curves = browser.chart("val_loss by epoch")
    assert [trace["customdata"][0] for trace in curves] == [1, 2]
    assert browser.errors() == []


def listed_sweep(runs, name, cases, **keys):
    """Trial i has the i-th of the configurations, or with repeats configuration i has."""
    names = {name: None for case in cases for name in case}
    cases = [{**names, **case} for case in cases]
    space = {name: {"choice": [{"value": case[name]} for case in cases]} for name in names}
    return Sweep(runs, name, trials=len(cases), space=space, start_with=cases, **keys)


def test_a_drag_over_no_value(browser, runs, page_of):
    fails_late = {"losses": [2, 2], "fault": {"do": "raise", "epoch": 2}}
    cases = [{"losses": [loss] * 2} for loss in (1, 3, "nan", "inf")]
    cases += [{"losses": [0, 0], "fault": OUT_OF_MEMORY}, fails_late]
    sweep = listed_sweep(runs, "lost", cases, scheduler=epochs(2))
    sweep.run()
    browser.open(page_of(sweep) + "&view=parameters")
    for start, end, ids in [
        (1, 0.95, {2, 3, 4}),
        (0.6, 1, {1}),
        (0.87, 1, {2, 3, 4}),
        (0.5, 0, {0, 5}),
    ]:
        drag_along(browser, "val_loss", start, end)
        assert chosen_by_the_command(sweep, browser) == ids


def test_ordinary_values_long_choices_and_short_curves(browser, runs, page_of):
    model = "sentence-transformers/paraphrase-{}-v2"
    kinds = ["multilingual-MiniLM-L12", "multilingual-MiniLM-L6", "MiniLM-L12", "MiniLM-L6"]
    losses = [0.1, 0.1001, 0.1002, 0.1003, 0.1004, 0.2, 2.3]
    cases = [
        {"losses": [loss] * 3, "model": model.format(kinds[i % 4])} for i, loss in enumerate(losses)
    ]
    for case in cases:
        case["fault"] = {"do": "raise", "epoch": 4}
    sweep = listed_sweep(runs, "ordinary", cases, scheduler=epochs(1000))
    sweep.run(status=None)
    browser.open(page_of(sweep))
    assert browser.chart("Learning curves", "layout")["xaxis"]["range"][1] < 4
    assert "off the scale" not in browser.text()
    browser.press("2")
    assert "off the scale" not in browser.text()
    chart = browser.find('[aria-label="val_loss against model"]')
    labels = chart.find_elements("css selector", ".xtick text")
    assert len({label.text for label in labels if label.is_displayed()}) == 4
    assert (
        max(label.rect["x"] + label.rect["width"] for label in labels)
        <= chart.rect["x"] + chart.rect["width"]
    )


def test_compare_and_repeats_mark_only_what_could_win(browser, runs, page_of):
    cases = [
        {"x": 0.3, "folds": [1234.41, 1234.41], "extra": {"ms": 2}},
        {"x": 0.3, "folds": [1234, 1234.92], "extra": {"ms": 1}},  # Its first repeat is lucky.
        {"x": 0.3, "folds": [1, 1], "extra": {"ms": 9}},
        {"x": 0.3, "folds": [2000], "extra": {"ms": 3}},  # Its second repeat fails.
        {"x": 0.3, "folds": [5, 5], "extra": {"ms": 3}, "fault": {"do": "raise", "epoch": 3}},
    ]
    rules = {"objectives": {"val_loss": "min", "ms": "min"}, "constraints": ["ms <= 5"]}
    sweep = listed_sweep(runs, "lucky", cases, repeats=2, scheduler=epochs(7), **rules)
    sweep.run()
    first = {trial["configuration"]: trial["trial"] for trial in reversed(sweep.trials())}
    address = page_of(sweep)
    browser.open(f"{address}&view=compare&compare={first[0]},{first[1]},{first[2]}")
    assert browser.texts("td b") == ["1234.4 ± 0", "1 ± 0"]
    assert "breaks a constraint" in browser.text()

    browser.open(address + "&view=repeats")
    assert browser.column("configuration") == list("01342")
    assert browser.column("mean val_loss")[:2] == ["1234.4 ± 0", "1234.5 ± 0.65"]
    assert browser.column("finished repeats")[2] == "1 of 2, 1 failed"
    assert "(failed)" in browser.column("trials")[2]
    assert browser.column("trained")[:4] == ["in full", "in full", "only 1 repeat", "only 2 epochs"]
    browser.open(address + "&view=repeats&metric=ms")
    assert browser.texts(".winner td")[0] == "1" and "best mean ms" in browser.text(".legend")

    browser.open(address + "&view=trade-offs")
    assert "not trained in full" in browser.text(".legend") and "beaten" not in browser.text()
    browser.press("1")
    assert "only 2 epochs" in browser.text("dl.pairs")
    assert browser.errors() == []


def test_compare_does_not_bolden_what_breaks_a_constraint(browser, runs, page_of):
    cases = [{"losses": [1], "extra": {"ms": 9}}, {"losses": [2], "extra": {"ms": 1}}]
    sweep = listed_sweep(runs, "broken", cases, scheduler=epochs(1), constraints=["ms <= 5"])
    sweep.run()
    browser.open(page_of(sweep) + "&view=compare&compare=0,1")
    assert browser.texts("td b") == ["2"]


def test_the_list_counts_the_steps_that_were_trained(browser, runs, page_of):
    scheduler = {"type": "none", "report_every": 100, "max_steps": 110}
    sweep = Sweep(runs, "uneven", **one_each("losses", [[4, 3], [2, 1]]), scheduler=scheduler)
    sweep.run(cpus=1)
    browser.open(page_of(sweep))
    browser.click("#home")
    browser.click('[aria-label="Compare uneven"]')
    assert browser.chart("Lowest val_loss so far")[0]["x"] == [100, 110, 210, 220, 220]


def test_the_focus_follows_a_trial_as_the_table_changes(browser, runs, page_of):
    sweep = Sweep(runs, "moving", **one_each("x", [0.9, 0.8, 0.3]), trials=2, scheduler=epochs(1))
    sweep.run()
    browser.open(page_of(sweep) + "&view=trials")
    browser.click('[aria-label="Compare trial 1"]')
    sweep.resume("--trials=3")
    wait_until(
        lambda: browser.column("trial") == list("210") and browser.column("state")[0] == "completed"
    )
    assert browser.focused() == "Compare trial 1"
    browser.press(" ")
    assert browser.texts("input:checked") == []


def test_a_late_worker_and_each_gpu_s_trials_and_memory(browser, runs, page_of, tmp_path):
    sweep = Sweep(runs, "gpus", **one_each("x", [1, 2, 3]), scheduler=epochs(1))
    sweep.run(cpus=3)
    change_catalog(
        sweep,
        """UPDATE runs SET started = 1000;
           UPDATE progress SET started = 1000, updated = 1100;
           UPDATE attempts SET (slot, gpus, started, ended, peak_gpu_memory) =
             ('a/0', '0', 1000, 1100, 1 << 30) WHERE trial = 0;
           UPDATE attempts SET (slot, gpus, started, ended, peak_gpu_memory) =
             ('a/1', '0,1', 1000, 1040, 2 << 30) WHERE trial = 1;
           UPDATE attempts SET (slot, gpus, started, ended, peak_gpu_memory) =
             ('late/2', 'MIG-serial', 1080, 1100, NULL) WHERE trial = 2""",
    )
    browser.open(page_of(sweep) + "&view=timeline")
    assert browser.column("busy") == ["100%", "40%", "100%"]
    assert browser.column("GPU") == ["a, GPU 0", "a, GPU 1", "late, GPU MIG-serial"]
    assert browser.column("most at once") == ["2", "1", "1"]
    assert browser.column("most memory") == ["3.0 GiB", "2.0 GiB", "\N{EN DASH}"]
    *bars, _, memory = browser.chart("a, GPU 0")
    assert {(id, row) for bar in bars for id, row in zip(bar["customdata"], bar["y"])} == {
        (0, 0),
        (1, 1),
    }
    assert list(zip(memory["x"], memory["y"])) == [(0, 3), (40, 3), (40, 1), (100, 1)]
    rung("report", sweep.dir, "--out", tmp_path / "report.html")
    assert "MIG-serial" not in (tmp_path / "report.html").read_text()
    assert browser.errors() == []
