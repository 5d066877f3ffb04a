import re
import shutil
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By

import nullstraw as ns
from nullstraw._engine.figures import new_figure
from nullstraw._engine.result import Result

MARKUP = "</script><script>document.title='ran'</script><img src=x><!--"
N_ROWS = 100_000


@dataclass(frozen=True, kw_only=True)
class Large(Result):
    def summary(self):
        return f"About {MARKUP}."

    def to_frame(self):
        values = np.arange(N_ROWS) / 4
        values[[1, 2]] = np.nan, np.inf
        names = [MARKUP, *(f"cell {i}" for i in range(1, N_ROWS))]
        return pd.DataFrame({"value": values, MARKUP: 1}, pd.Index(names, name="row"))

    def plot(self):
        return new_figure(1, 3)[0]


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    ns.write_report(Large(settings={"name": MARKUP}, seed=123), path, title=MARKUP)
    return path


@pytest.fixture(scope="module")
def browser():
    driver = shutil.which("chromedriver")
    if driver is None:
        pytest.skip("needs chromedriver and its browser")
    options = webdriver.ChromeOptions()
    # The sandbox cannot start as root, and the browser has no business on the network.
    for flag in ["headless", "no-sandbox", "disable-dev-shm-usage", "remote-debugging-pipe"]:
        options.add_argument(f"--{flag}")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        yield browser


def test_the_page_stands_alone_and_escapes_text(page):
    html = page.read_text("utf-8")
    assert MARKUP not in html
    assert all(url.startswith("data:") for url in re.findall(r'(?:src|href)="(.{5})', html))
    assert "<dt>seed</dt><dd>123</dd>" in html


def test_a_real_result_in_a_report_and_in_a_notebook(tmp_path):
    X = ns.datasets.glass().rename(columns={"Na": MARKUP, "Mg": "$\\broken{$", "Al": "鋁"})
    result = ns.correlation_test(X, ns.Permutation(), n_resamples=99, rng=0)
    ns.write_report(result, tmp_path / "glass.html")
    for html in (tmp_path / "glass.html").read_text("utf-8"), result._repr_html_():
        assert "<script>document" not in html
        assert "null_mean" in html


@pytest.mark.parametrize("width", [1280, 375])
def test_in_a_browser(browser, page, width):
    def texts(selector):
        return [
            e.get_property("textContent") for e in browser.find_elements(By.CSS_SELECTOR, selector)
        ]

    screen = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": width < 500}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
    browser.get(page.as_uri())
    assert browser.title == MARKUP
    assert browser.execute_script("return document.documentElement.scrollWidth") <= width
    assert browser.execute_script("return document.images[0].naturalWidth") > 0
    assert texts("tbody tr:first-child td") == [MARKUP, "0", "1"]
    assert texts("[role=status]") == ["1–25 of 100,000"]

    by_value = browser.find_elements(By.CSS_SELECTOR, "th button")[1]
    by_value.click()
    assert texts("tbody tr:nth-child(-n+2) td:nth-child(2)") == ["0", "0.7500"]
    by_value.click()
    assert texts("tbody tr:nth-child(-n+2) td:first-child") == ["cell 2", "cell 99999"]
    browser.find_element(By.CSS_SELECTOR, ".next").click()
    assert texts("[role=status]") == ["26–50 of 100,000"]
    browser.find_element(By.CSS_SELECTOR, "input").send_keys("CELL 7777")
    assert texts("[role=status]") == ["1–11 of 11"]
    assert browser.get_log("browser") == []
