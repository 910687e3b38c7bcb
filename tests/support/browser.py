"""Headless Chromium on a stack's UI, with the host's own browser and driver."""

import shutil
from contextlib import contextmanager

from selenium import webdriver
from selenium.common import StaleElementReferenceException
from selenium.webdriver.common.by import By
from selenium.webdriver.support.ui import WebDriverWait


def find_chromium():
    """The paths of the browser and its driver, or None if either is missing."""
    browser = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    driver = shutil.which("chromedriver")
    return (browser, driver) if browser and driver else None


class Browser:
    def __init__(self, driver, url):
        self.driver, self.url = driver, url

    def open(self, path):
        self.driver.get(self.url + path)

    def until(self, condition, what):
        wait = WebDriverWait(self.driver, 90, 0.1, ignored_exceptions=[StaleElementReferenceException])
        return wait.until(lambda _: condition(), f"Waited for {what}")

    def all(self, selector):
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def find(self, selector, text=""):
        """Wait for an element that holds the text."""
        return self.until(lambda: self._first(selector, text), f"{selector} {text}")

    def press(self, selector, text=""):
        """Follow a link or press a button, by keyboard. The page may redraw it at any moment."""

        def pressed():
            if element := self._first(selector, text):
                element.send_keys(webdriver.Keys.ENTER)
            return element

        self.until(pressed, f"{selector} {text}")

    def log_in(self, username, password):
        self.open("/auth/login/")
        self.find("#username").send_keys(username)
        self.find("#password").send_keys(password, webdriver.Keys.ENTER)
        self.find("a[href$='/dags']")

    def enter_frame(self):
        self.driver.switch_to.frame(self.find("iframe"))
        self.find("main")

    def leave_frame(self):
        self.driver.switch_to.default_content()

    def _first(self, selector, text):
        return next((found for found in self.all(selector) if not text or text in found.text), None)


@contextmanager
def browser_on(url, size=(1280, 800)):
    options = webdriver.ChromeOptions()
    options.binary_location, driver_path = find_chromium()
    # Chromium's own sandbox does not start for root, as in CI.
    for argument in (
        "--headless",
        "--no-sandbox",
        "--disable-dev-shm-usage",
        "--window-size={},{}".format(*size),
    ):
        options.add_argument(argument)
    # No name but the stack's resolves, so a page that needed the internet would break here.
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost")
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver_path)) as driver:
        yield Browser(driver, url)
