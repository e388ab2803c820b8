"""Headless Chromium, driven by what a person sees: labels and text."""

import os
from urllib.parse import urlencode

from nodes import find_program, wait_for
from selenium import webdriver
from selenium.common.exceptions import (
    ElementClickInterceptedException,
    NoSuchElementException,
    StaleElementReferenceException,
)
from selenium.webdriver.common.by import By

_FLAGS = (
    "--headless=new",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
    "--no-proxy-server",
    # No name resolves, so a page that needed the network would fail here.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
)
_UNSETTLED = (ElementClickInterceptedException, NoSuchElementException, StaleElementReferenceException)


class Browser:
    space = "default"

    def __init__(self):
        options = webdriver.ChromeOptions()
        options.binary_location = find_program("chromium")
        options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
        # Chromium's sandbox refuses to run as root.
        for flag in (*_FLAGS, *(["--no-sandbox"] if os.geteuid() == 0 else [])):
            options.add_argument(flag)
        self.driver = webdriver.Chrome(options, webdriver.ChromeService(find_program("chromedriver")))
        self.run = self.driver.execute_script

    def resize(self, width, height, dark=False):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        scheme = {"name": "prefers-color-scheme", "value": "dark" if dark else "light"}
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": [scheme]})

    def open(self, url):
        self.driver.get("about:blank")
        self.driver.get(url)
        self.settle()

    def go(self, place, **terms):
        place += "?" + urlencode({"space": self.space, **terms})
        # As a link would. The page's own listener comes first, and leaves it busy.
        script = """const [hash, done] = arguments;
            addEventListener("hashchange", () => done(), { once: true });
            location.hash === hash ? dispatchEvent(new Event("hashchange")) : (location.hash = hash);"""
        self.driver.execute_async_script(script, f"#/{place}")
        self.settle()

    def reload(self):
        self.open(self.driver.current_url)

    def settle(self):
        wait_for(lambda: self.run("return !document.querySelector('[aria-busy], main:has(noscript)')"))

    @property
    def text(self):
        return self.run("return document.body.innerText")

    def sees(self, *texts):
        try:
            wait_for(lambda: all(text in self.text for text in texts), 60)
        except AssertionError:
            raise AssertionError(f"{texts} is not all in: {self.text}") from None
        self.settle()

    def _act(self, path, action):
        def attempt():
            try:
                # The last match, which is in the dialog if one is open.
                found = self.driver.find_elements(By.XPATH, path)
                return found and (action(found[-1]) or True)
            except _UNSETTLED:
                return False

        wait_for(attempt, 60)

    def press(self, label, beside=None, times=1):
        """`beside` is a text in the same card, row or entry."""
        kinds = "self::a or self::button or self::label or self::summary or self::option"
        names = " or ".join(f"{each}='{label}'" for each in ("normalize-space()", "@aria-label", "*[1]"))
        around = f"//*[self::article or self::tr or self::li][contains(., '{beside}')]" if beside else ""

        def twice(element):
            chain = webdriver.ActionChains(self.driver, duration=0)
            chain.click(element).pause(0.25).click().perform()

        self._act(f"{around}//*[{kinds}][{names}]", twice if times == 2 else lambda element: element.click())

    def confirm(self, verb, *texts):
        """Waits for a dialog with these texts."""
        self.sees_in_dialog(*texts)
        self._act(f"//dialog//button[.='{verb}']", lambda element: element.click())

    def sees_in_dialog(self, *texts):
        said = "return document.querySelector('dialog[open]')?.innerText"
        wait_for(lambda: (shown := self.run(said)) and all(text in shown for text in texts), 60)

    def value(self, label):
        return self.driver.find_element(By.XPATH, f"//label[span[1]='{label}']/*[2]").get_property("value")

    def type(self, label, *keys):
        path = f"//*[@aria-label='{label}'] | //label[span[1]='{label}']/*[self::input or self::textarea]"
        self._act(path, lambda element: (element.clear(), element.send_keys(*keys)))

    def keys(self, *keys):
        webdriver.ActionChains(self.driver).send_keys(*keys).perform()

    def faults(self):
        """Script errors and breaches of the policy since the last call. Refused requests are neither."""
        return [each["message"] for each in self.driver.get_log("browser") if each["source"] != "network"]
