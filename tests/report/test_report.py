"""The HTML page in a real browser, the picture of a decision, and names in the decisions file."""

import csv
import shutil
from dataclasses import replace

import numpy as np
import pytest
from builders import needs, toy_task, walk

import lava_reject as lr

NAMES = ("<script>document.title='run'</script>", "=1+1", "$\\frac$ & co;@SUM(1)")
BROWSER = next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    """A log whose class and file names would like to be code, with drift near its end."""
    folder, (network, data) = tmp_path_factory.mktemp("page"), toy_task(4000)
    data.inputs[3800:] = np.random.default_rng(0).random((200, 8, 12)) < 0.3
    files = np.array([f"{NAMES[row % 2]}{row}" for row in range(4000)], object)
    data = replace(data, class_names=NAMES, file_names=files)
    log = lr.record(network, data, folder / "<img src=x onerror=alert(1)>.h5").log
    policy = lr.calibrate(
        log, risk="5%", rows=":2500", early_exit=True, score="rank-filter", budget=50
    ).policy
    return folder, log, policy, data


@needs("playwright")
@pytest.mark.skipif(BROWSER is None, reason="no Chromium on PATH")
@pytest.mark.parametrize("command", ["evaluate", "compare"])
def test_the_page_opens_offline_wide_and_narrow_and_names_stay_text(hostile, command):
    from playwright.sync_api import sync_playwright

    folder, log, policy, data = hostile
    path = folder / f"{command}.html"
    if command == "evaluate":
        result = lr.evaluate(log, policy, report=path, data=data)
        lead, titles = f"answers {result.coverage:.1%}", {"Decision times", "Drift"}
    else:
        lr.compare(log, scores="softmax,margin,rank-filter", budget=50, report=path)
        lead, titles = "ranks the network's mistakes best", set()
    titles |= {
        "Risk against coverage",
        "Scores",
        "Filters",
        "Each class",
        "The most confident mistakes",
    }
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=BROWSER)
        for width in (1280, 340):
            page, events = (
                browser.new_page(viewport={"width": width, "height": 800}, offline=True),
                [],
            )
            for kind in ("request", "console", "dialog", "pageerror"):
                page.on(kind, lambda event, events=events: events.append(event))
            page.goto(path.as_uri())
            assert [event.url for event in events] == [path.as_uri()]
            assert lead in page.inner_text("h1")
            assert set(page.locator("h2").all_inner_texts()) == titles
            assert set(NAMES) <= set(page.locator("td").all_inner_texts())
            assert log.name in page.title()
            assert page.locator("script, img:not([src^='data:'])").count() == 0
            assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            if command == "evaluate":
                assert (
                    f"refuted at sample {result.audit.at:,}"
                    in page.get_by_role("alert").inner_text()
                )
        browser.close()


def test_names_stay_text_in_the_decisions_file(hostile):
    folder, log, policy, _ = hostile
    lr.evaluate(log, policy, decisions=folder / "d.csv", names=True)
    with (folder / "d.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert {row["class"] for row in rows} == {NAMES[0], "'=1+1", "$\\frac$ & co;'@SUM(1)"}
    assert [row["file"] for row in rows[:2]] == [f"{NAMES[0]}0", "'=1+11"]


def test_a_report_needs_no_labels_and_may_have_no_errors(tmp_path):
    potentials, _ = walk()
    flawless = lr.ProbeLog.from_arrays(potentials, potentials[:, -1].argmax(axis=1))
    policy = lr.calibrate(flawless, coverage=0.8).policy
    lr.evaluate(lr.ProbeLog.from_arrays(potentials), policy, report=tmp_path / "a.html")
    lr.evaluate(flawless, policy, report=tmp_path / "b.html")
    lr.compare(flawless, scores="margin,softmax", report=tmp_path / "c.html")
    assert "The risk is not measured here" in (tmp_path / "a.html").read_text()
    assert all(
        "No answer was wrong" in (tmp_path / name).read_text() for name in ("b.html", "c.html")
    )


def test_an_explanation_has_the_scores_own_terms_and_the_true_neighbours(
    dcsnn, digits, mnist_log, tmp_path, monkeypatch
):
    from lava_reject.evaluation import attribution

    shuffled = digits.inputs[:3000][::-1], digits.labels[:3000][::-1]
    reference = lr.record(dcsnn, lr.Dataset(*shuffled), tmp_path / "r.h5").log
    policy = lr.calibrate(mnist_log, coverage=0.9, score="fused", reference=reference).policy
    monkeypatch.setattr(attribution, "_BARS", 99)
    result = lr.explain(mnist_log, policy, 4000, tmp_path / "a.png", data="mnist:test")
    usual = policy.score.weights @ np.r_[policy.score.usual, 1]
    assert sum(result.evidence.values()) + usual == pytest.approx(result.decision.confidence)
    assert [shuffled[1][one.row] for one in result.neighbours] == [
        one.label for one in result.neighbours
    ]
    assert {one.label for one in result.neighbours} >= {result.true_label}
    assert result.images == 8
    assert (tmp_path / "a.png").read_bytes()[:4] == b"\x89PNG"
    wrong_data = lr.Dataset(255 - digits.inputs)
    assert lr.explain(mnist_log, policy, 4000, tmp_path / "a.png", data=wrong_data).images == 0


def test_early_and_last_decisions_can_be_drawn_whatever_the_names(hostile):
    folder, log, policy, data = hostile
    made = lr.evaluate(log, policy).decisions
    for reason in set(made.reason):
        sample = int(np.argmax(made.reason == reason))
        result = lr.explain(log, policy, sample, folder / "a.svg", data=data)
        assert result.decision == made[sample]
        assert np.isfinite(list(result.evidence.values())).all()
        assert "<script" not in (folder / "a.svg").read_text()
    with pytest.raises(lr.InputError, match="sample must be an integer from 0 to 3999"):
        lr.explain(log, policy, 4000, folder / "a.png")


def test_no_output_replaces_the_data_or_another_output(hostile, tmp_path):
    _, log, policy, data = hostile
    np.savez(path := tmp_path / "data.npz", inputs=data.inputs)
    for output in ("decisions", "report"):
        with pytest.raises(lr.InputError, match="is also an input"):
            lr.evaluate(log, policy, data=path, **{output: path})
    with pytest.raises(lr.InputError, match="cannot hold both"):
        lr.evaluate(log, policy, decisions=tmp_path / "x", report=tmp_path / "x")
