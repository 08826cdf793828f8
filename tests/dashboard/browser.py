"""Headless Chromium and Firefox, driven as a person would drive them."""

import contextlib
import os
import shutil
import subprocess
from pathlib import Path

from selenium import webdriver
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.common.actions.pointer_input import PointerInput

from harness import ROOT, wait_until
from installing import from_environment_script

DESKTOP, PHONE = (1360, 900), (390, 800)

CHROMIUM_FLAGS = [
    "--headless",
    "--hide-scrollbars",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]

FIREFOX_PREFERENCES = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "browser.download.folderList": 2,
    "browser.download.alwaysOpenPanel": False,
    "fission.autostart": False,
    "dom.ipc.processPrelaunch.enabled": False,
}


class Browser:
    def __init__(self, driver, downloads):
        self.driver = driver
        self.downloads = downloads
        self._errors = []
        driver.script.add_javascript_error_handler(lambda error: self._errors.append(error.text))
        self.resize(DESKTOP)

    def reset(self):
        """The page stays: loading it takes longer than most tests do."""
        self.resize(DESKTOP)
        self.errors()

    def resize(self, size):
        viewport = dict(zip(("width", "height"), size))
        context = self.driver.current_window_handle
        self.driver.browsing_context.set_viewport(context=context, viewport=viewport)

    def open(self, address):
        self.driver.get(address)
        self.settle()

    def back(self):
        self.driver.back()
        self.settle()

    def reload(self):
        self.driver.refresh()
        self.settle()

    def settle(self):
        """Waits until the page has dealt with what was just done to it."""
        self.driver.execute_async_script("setTimeout(arguments[0], 50)")
        wait_until(lambda: self.run("return document.body.ariaBusy") == "false")

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def run_module(self, source, function, *arguments):
        """Calls a function that a module exports. Its imports are relative to the page's folder."""
        esbuild = [f"{os.environ['RUNG_PAGE_TOOLS']}/bin/esbuild", "--bundle", "--global-name=test"]
        page = ROOT / "dashboard/page"
        script = subprocess.check_output(esbuild, input=source, text=True, cwd=page)
        return self.run(f"{script} return test.{function}(...arguments)", *arguments)

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((e) => e.textContent)"
        return self.run(script, selector)

    def text(self, selector="main"):
        return " ".join(self.texts(selector))

    def column(self, title):
        """The cells under a heading of the first table that has it."""
        return self.run(
            """const head = [...document.querySelectorAll("th")]
                 .find((th) => th.textContent === arguments[0]);
               return [...head.closest("table").tBodies[0].rows]
                 .map((row) => row.cells[head.cellIndex].textContent)""",
            title,
        )

    def filter(self):
        return self.find("#filter").get_property("value")

    def chart(self, description, part="data"):
        """The traces that a chart has drawn, or its layout."""
        plot = self.find(f'[aria-label="{description}"]')
        return self.run("return JSON.parse(JSON.stringify(arguments[0][arguments[1]]))", plot, part)

    def point(self, description, x, y):
        """Where on the screen a chart with linear axes has that point."""
        area, layout = (
            self.box(f'[aria-label="{description}"] .nsewdrag'),
            self.chart(description, "layout"),
        )
        (left, right), (bottom, top) = layout["xaxis"]["range"], layout["yaxis"]["range"]
        return (
            area["left"] + area["width"] * (x - left) / (right - left),
            area["bottom"] - area["height"] * (y - bottom) / (top - bottom),
        )

    def focused(self):
        """The name or the text of what has the focus."""
        return self.run("const e = document.activeElement; return e.ariaLabel ?? e.textContent")

    def box(self, selector, text=None):
        """Where on the screen the first such element is, once it has been scrolled into view."""
        return self.run(
            """const [selector, text] = arguments;
               const element = [...document.querySelectorAll(selector)]
                 .find((each) => text === null || each.textContent === text);
               element.scrollIntoView({block: "nearest", inline: "nearest"});
               return element.getBoundingClientRect().toJSON()""",
            selector,
            text,
        )

    def centre(self, selector, text=None):
        box = self.box(selector, text)
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    def press(self, *keys):
        webdriver.ActionChains(self.driver).send_keys(*keys).perform()
        self.settle()

    def retype(self, selector, *keys):
        """Clicks into a box, and types over all that is in it."""
        self.click(selector)
        control = webdriver.Keys.CONTROL
        webdriver.ActionChains(self.driver).key_down(control).send_keys("a").key_up(
            control
        ).perform()
        self.press(*keys)

    def paste(self):
        """Pastes into the filter, which has the focus, and returns what that then holds."""
        control = webdriver.Keys.CONTROL
        webdriver.ActionChains(self.driver).key_down(control).send_keys("v").key_up(
            control
        ).perform()
        return self.filter()

    def click(self, selector, text=None):
        """The button is held for a while, in which the page may change."""
        self.drag(*[self.centre(selector, text)] * 2, steps=0)

    def double_click(self, place):
        actions = ActionBuilder(self.driver, duration=0)
        actions.pointer_action.move_to_location(*map(round, place)).click().pause(0.05).click()
        actions.perform()
        self.settle()

    def drag(self, start, end, steps=5, pointer="mouse"):
        actions = ActionBuilder(self.driver, mouse=PointerInput(pointer, pointer), duration=0)
        hand = actions.pointer_action
        hand.move_to_location(*map(round, start)).pointer_down()
        for step in range(1, steps + 1):
            place = (round(a + (b - a) * step / steps) for a, b in zip(start, end))
            hand.move_to_location(*place).pause(0.02)
        hand.pause(0.1).pointer_up()
        actions.perform()
        self.settle()

    def download(self, text):
        """Clicks a link, and returns the file that it saves."""
        for old in self.downloads.iterdir():
            old.unlink()
        self.click("a", text)
        outcome = wait_until(lambda: (said := self.text(".outcome").strip())[-1:] != "…" and said)
        assert outcome.startswith("Saved "), outcome
        saved = self.downloads / outcome.removeprefix("Saved ")
        wait_until(lambda: list(self.downloads.iterdir()) == [saved] and saved.stat().st_size)
        return saved

    def errors(self):
        """The exceptions that the page has let slip since the last call."""
        errors, self._errors[:] = self._errors[:], []
        return errors


@contextlib.contextmanager
def chromium(downloads):
    program, driver_program = shutil.which("chromium"), shutil.which("chromedriver")
    assert program and driver_program, "install Debian's chromium and chromium-driver"
    options = webdriver.ChromeOptions()
    options.binary_location, options.enable_bidi = program, True
    for flag in CHROMIUM_FLAGS + (["--no-sandbox"] if os.geteuid() == 0 else []):
        options.add_argument(flag)
    options.add_experimental_option("prefs", {"download.default_directory": str(downloads)})
    # Given the driver's path, Selenium downloads nothing.
    with webdriver.Chrome(options, webdriver.ChromeService(driver_program)) as driver:
        yield Browser(driver, downloads)


@contextlib.contextmanager
def firefox(downloads):
    program = shutil.which("firefox-esr")
    assert program, "install Debian's firefox-esr"
    prefix = from_environment_script("environment_for", Path(__file__).with_name("geckodriver.yml"))
    options = webdriver.FirefoxOptions()
    options.binary_location, options.enable_bidi = os.path.realpath(program), True
    options.add_argument("-headless")
    for name, value in {**FIREFOX_PREFERENCES, "browser.download.dir": str(downloads)}.items():
        options.set_preference(name, value)
    service = webdriver.FirefoxService(f"{prefix.strip()}/bin/geckodriver")
    with webdriver.Firefox(options, service) as driver:
        yield Browser(driver, downloads)
