"""The page of 'imk pick', in a real browser."""

import os
import shutil

import pytest
from archives import ARCHIVE, draw_archive, names_in, picked, truth
from interruptions import until
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from tools import images_of, imk, refusal, results, rows

HOSTILE_FILES = [
    "<img src=x onerror=alert(1)>",
    "<!--<script>",
    '=1+2,"quoted";x',
    " leading space",
    "back\\slash",
    "two\nlines",
    os.fsdecode(b"caf\xe9"),
    "cafe\u0301 \u202egpj",
    "${x} {0} %s",
]
HOSTILE_CLASSES = [
    "</script><script>alert(1)</script>",
    "=cmd|' /C calc'!A0",
    'a "b", c',
    "NA",
    "null",
    "__proto__",
    "水蚤",
]


class Page:
    def __init__(self, browser, downloads):
        self.browser, self.downloads = browser, downloads

    def open(self, sheet):
        self.sheet = sheet
        self.browser.get(sheet.with_suffix(".html").as_uri())

    def all(self, selector):
        return self.browser.find_elements(By.CSS_SELECTOR, selector)

    def paths(self, selector=".card"):
        return [card.get_attribute("title") for card in self.all(selector)]

    def press(self, *keys, holding=None):
        chain = ActionChains(self.browser)
        (chain.key_down(holding).send_keys(*keys).key_up(holding) if holding else chain.send_keys(*keys)).perform()

    def save(self):
        """Saves the sheet over that of the picks, and returns its labels."""
        self.all("#save")[0].click()
        saved = self.downloads / self.sheet.name
        until(lambda: saved.exists() and saved.stat().st_size, "the download")
        self.sheet.write_bytes(saved.read_bytes())
        saved.unlink()
        assert not [entry for entry in self.browser.get_log("browser") if entry["level"] == "SEVERE"]
        return {row["\ufeffpath"]: row["label"] for row in rows(self.sheet) if row["label"]}


@pytest.fixture
def page(tmp_path):
    options = webdriver.ChromeOptions()
    for argument in ("--headless=new", "--no-sandbox", "--disable-dev-shm-usage", "--window-size=1300,900"):
        options.add_argument(argument)
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND")  # the page must need no network
    options.add_experimental_option("prefs", {"download.default_directory": str(tmp_path / "downloads")})
    with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as browser:
        yield Page(browser, tmp_path / "downloads")


def labels_of(run):
    return {row["path"]: row["label"] for row in rows(run / "images.csv") if row["label"]}


def test_from_the_first_picks_to_the_next_model(page, images, run, tmp_path):
    imk("extract", images, "-o", run, *ARCHIVE)
    first, second = tmp_path / "round1.csv", tmp_path / "round2.csv"
    picked(run, first, "-n", 32)
    page.open(first)
    assert all(picture.get_property("naturalWidth") == 80 for picture in page.all(".card img"))
    for path in page.paths():
        page.press(truth(path), Keys.ENTER)
    assert page.save() == {path: truth(path) for path in page.paths()}
    imk("run", images, "-o", run, "--labels", first)
    assert results(run)["images"] == 32

    picked(run, second, "-n", 40)
    proposed = {row["path"]: row["proposed"] for row in rows(second)}
    page.open(second)
    paths, cards = page.paths(), page.all(".card")
    assert [proposed[path] for path in paths] == sorted(proposed.values())
    assert page.save() == {}
    page.press(Keys.ENTER, "?", "4", Keys.ARROW_RIGHT, "CLASS-2", Keys.ENTER, "a new one", Keys.ENTER)
    expected = {paths[0]: proposed[paths[0]], paths[2]: "class-3", paths[4]: "class-2", paths[5]: "a new one"}
    cards[7].click()
    ActionChains(page.browser).key_down(Keys.SHIFT).click(cards[9]).key_up(Keys.SHIFT).perform()
    page.all("#classes button")[4].click()
    page.press(Keys.ENTER, Keys.ARROW_LEFT, Keys.DELETE, Keys.ENTER)
    page.press("z", holding=Keys.CONTROL)
    ActionChains(page.browser).double_click(cards[11]).perform()
    page.all("h2 button")[-1].click()
    last_group = {path: proposed[path] for path in page.paths("section:last-child .card")}
    expected = {**last_group, **expected, **dict.fromkeys(paths[7:10], "a new one"), paths[11]: proposed[paths[11]]}

    page.browser.refresh()
    assert page.all("#progress")[0].text == f"{len(expected)} labelled, 1 not known, {39 - len(expected)} open"
    assert page.save() == expected
    imk("run", images, "-o", run, "--labels", first, "--labels", second)
    assert labels_of(run).items() >= expected.items() and results(run)["images"] == 32 + len(expected)
    left = picked(run, tmp_path / "round3.csv", "-n", 1000)
    assert paths[3] in left and paths[1] not in left

    other = draw_archive(tmp_path / "other", seed=1)
    assert names_in(other) == names_in(images)
    message = refusal("run", other, "-o", tmp_path / "other/run", *ARCHIVE, "--labels", first, ranks=2)
    assert "round1.csv: 32 of its 32 labels were given to other images" in message


def test_arrow_keys_move_through_the_rows(page, project, tmp_path):
    picked(project, tmp_path / "next.csv", "-n", 120)
    page.open(tmp_path / "next.csv")
    page.press(Keys.ARROW_RIGHT, Keys.ARROW_RIGHT)
    (start,) = page.all(".selected")
    page.press(Keys.ARROW_DOWN)
    (below,) = page.all(".selected")
    assert below.location["x"] == start.location["x"] and 0 < below.location["y"] - start.location["y"] < 200
    page.press(Keys.ARROW_UP)
    page.press(Keys.ARROW_LEFT, holding=Keys.SHIFT)
    assert page.paths(".selected") == page.paths()[1:3]


def test_hostile_names_stay_text_and_come_back(page, images, run, tmp_path):
    own = tmp_path / "images"
    own.mkdir()
    for number, path in enumerate(images_of(images)[::4]):
        shutil.copy(path, own / f"{HOSTILE_FILES[number % len(HOSTILE_FILES)]}{number}.jpg")
    imk("extract", own, "-o", run, *ARCHIVE, "--folds", 2)
    first, second = tmp_path / "it's <b>.csv", tmp_path / "second.csv"
    picked(run, first, "-n", 42)
    page.open(first)
    assert page.browser.title == first.name and len(page.all("img")) == 42 and len(page.all("script")) == 2
    for name in HOSTILE_CLASSES * 6:
        page.press("x", Keys.BACKSPACE, name, Keys.ENTER)
    page.sheet = first = tmp_path / "it's _b_.csv"  # as the browser names it
    page.save()
    log = imk("run", own, "-o", run, "--labels", first).stderr
    assert "unmatched" not in log and results(run)["images"] == 42
    assert [item["name"] for item in results(run)["classes"]] == sorted(HOSTILE_CLASSES)

    picked(run, second)
    page.open(second)
    assert [button.get_property("firstChild")["data"] for button in page.all("#classes button")] == [
        name + " " for name in sorted(HOSTILE_CLASSES)
    ]
    for button in page.all("h2 button"):
        button.click()
    assert len(page.save()) == 18 and len(page.all("script")) == 2
    imk("run", own, "-o", run, "--labels", first, "--labels", second)
    assert (results(run)["images"], len(results(run)["classes"])) == (60, len(HOSTILE_CLASSES))


def test_several_labels_are_toggled(page, images, run, tmp_path):
    imk("extract", images, "-o", run, *ARCHIVE, "--multi-label")
    picked(run, tmp_path / "next.csv", "-n", 3)
    page.open(tmp_path / "next.csv")
    page.press("sea", Keys.ENTER, "dusk", Keys.ENTER, Keys.ARROW_RIGHT, "sea|dusk", Keys.ENTER, "sea", Keys.ENTER)
    assert page.save() == dict(zip(page.paths(), ["dusk|sea", "dusk"]))
