"""page_checks.py CHECK PAGE: checks a page of ks-report in Chromium. Each check knows the run that its test records."""
import re
import sys

from browser import Browser

ROWS = ".timeline .list .process"


def hostile(browser, page):
    """Recorded text is shown as text, with and without the script, and every link leads somewhere."""
    for scripts in (True, False):
        browser.call("Emulation.setScriptExecutionDisabled", value=not scripts)
        browser.open(page)
        tags = browser.evaluate("[...document.querySelectorAll('*')].map(item => item.localName)")
        ids = set(browser.evaluate("[...document.querySelectorAll('[id]')].map(item => item.id)"))
        links = browser.evaluate("[...document.querySelectorAll('[href]')].map(item => item.getAttribute('href'))")
        assert tags.count("script") == 1 and "polygon" in tags and not {"img", "link"} & set(tags), set(tags)
        assert not browser.evaluate("document.querySelector('[src], [onerror], #bad') != null")
        assert {"verdicts", "crashes", "processes", "files", "flows", "memory", "cpu", "evidence", "event1"} <= ids, ids
        assert all(link[0] == "#" and link[1:] in ids for link in links), links
        assert ("input" in tags) == scripts

        text = browser.evaluate("document.body.innerText")
        assert "<img src=x onerror=alert(1)>" in text and "lzma_code" in text
        rows = browser.visible(ROWS if scripts else "#process-rows .scroll .process")
        assert sum('"<b id=bad>" "</div><script>alert(1)</script>"' in row for row in rows) == 1, rows
        assert all(re.match(r"\d+ ", row) for row in rows), rows
        if scripts:
            assert "Files: 1" in browser.search("<img src=x")
            assert "Nothing" in browser.search("[*(\\")


def view(browser):
    """The times in view, in milliseconds."""
    times = re.findall(r"([\d.]+) (m?s)", browser.visible(".timeline .summary")[0])
    return [float(number) * (1 if unit == "ms" else 1000) for number, unit in times]


def check_search(browser):
    assert "few/notes" in "".join(browser.visible("#files tr"))
    assert "part17" not in "".join(browser.visible("#files tr"))
    assert browser.search("PART17 out/").strip() == "Files: 1"
    assert [row[:17] for row in browser.visible("#files tr")] == ["out/deep/part17.o"]
    assert not browser.visible(ROWS)

    assert "Processes" in browser.search("slept")
    assert ["sleep 0.5" in row for row in browser.visible(ROWS)] == [True]
    assert "CPU" in browser.search("heavy")
    assert set(browser.visible(".flame .match")) == {"heavy"}

    browser.search("")
    assert "part17" not in "".join(browser.visible("#files tr")) and not browser.visible(".match")


def check_timeline(browser):
    _, end = view(browser)
    everything = len(browser.visible(ROWS))
    browser.drag(".lane", 0.25, 0.5)
    assert all(abs(seen / end - wanted) < 0.02 for seen, wanted in zip(view(browser), (0.25, 0.5))), view(browser)
    assert len(browser.visible(ROWS)) < everything
    browser.click(".timeline button", "Reset")
    assert view(browser) == [0, end]

    # Once it fills the view, the sleep's bar is on the critical path and shows its wait.
    browser.click(ROWS + " code", " sleep 0.5")
    browser.press("End", "ArrowUp", "ArrowUp", "Enter")
    assert "slept for" in browser.visible(".timeline .detail")[0], browser.visible(".timeline .detail")
    track = browser.box(".selected .track")["width"]
    assert browser.box(".selected .critical")["width"] > 0.85 * track and browser.visible(".selected .wait")

    start, stop = view(browser)
    browser.press("+")
    inner_start, inner_stop = view(browser)
    assert start < inner_start < inner_stop < stop
    browser.press("ArrowRight")
    assert view(browser)[0] > inner_start
    browser.click("#cause a")
    assert "exit 2" in browser.visible(".timeline .detail")[0] and "ls /no/such" in browser.visible(".process.selected")[0]


def check_flame_graph(browser):
    whole = browser.box(".flame")["width"]
    assert browser.box(".flame div", "light")["width"] < whole / 2
    browser.click(".flame div", "light")
    assert browser.box(".flame div", "light")["width"] > whole - 2 and "heavy" not in browser.visible(".flame div")

    browser.press("ArrowUp", "Enter", "ArrowDown")
    assert browser.visible(".flame .selected") == ["heavy"]
    browser.press("0")
    assert not browser.visible(".flame .caller")


def interactive(browser, page):
    assert browser.visible("section .headline")[0] == "ls /no/such exited with status 2"
    check_search(browser)
    check_timeline(browser)
    check_flame_graph(browser)


def large(browser, page):
    assert "50,001 of 50,001" in browser.visible(".timeline .summary")[0]
    assert len(browser.visible(ROWS)) < 30 and len(browser.visible(".lane i")) < 1100
    browser.click(ROWS + " code")
    browser.press("End")
    assert "unit49999.c" in browser.visible(".process.selected")[0]
    assert "Processes: 1 " in browser.search("unit31415.c")
    assert "unit31415.c" in browser.visible(ROWS)[0]


with Browser(sys.argv[2]) as chromium:
    {"hostile": hostile, "interactive": interactive, "large": large}[sys.argv[1]](chromium, sys.argv[2])
    assert not chromium.complaints(), chromium.complaints()
