from urllib.parse import quote

DROP = """
const [row, name, content] = arguments;
const dataTransfer = new DataTransfer();
dataTransfer.items.add(new File([content], name));
document.querySelector(row).dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
"""


def test_upload_a_good_and_a_bad_file_and_follow_them(browser, feeds, tmp_path):
    feed = feeds["browsed"]
    row = f"tr[data-feed={feed}]"
    good = tmp_path / "<img src=x> & {{ 7 }}.csv"
    good.write_text("id,note\n1,<b>bold</b>\n")

    browser.press("a[href$='plugin/drops']")
    browser.enter_frame()
    browser.press(f"{row} button")
    browser.find("#chooser").send_keys(str(good))
    browser.driver.execute_script(DROP, row, "bad.csv", "id,note\n1,a\n2,b,<i>extra</i>\n")
    browser.driver.execute_script(DROP, row, "empty.csv", "")
    browser.find("#uploads .problem", "The file is empty.")

    # Nothing here reloads the page.
    browser.find(f"{row} [data-stage=loaded]", "1")
    browser.find(f"{row} [data-stage=quarantined]", "1")
    browser.find(f"{row} .chart .some")
    assert browser.driver.switch_to.active_element.get_attribute("id") == f"upload-feed_{feed}"

    browser.press(f"{row} a.quarantined")
    browser.find(f"select[name=feed] option[value={feed}][selected]")
    browser.press("#ledger a", "bad.csv")
    assert "line 3" in browser.find("#reason").text.lower()

    browser.press("main p a", feed)
    browser.press("#ledger a", good.name)
    assert [cell.text for cell in browser.find("#sample").find_elements("tag name", "td")] == [
        "1",
        "<b>bold</b>",
    ]
    assert not browser.all("main img, main b")

    browser.press("a", "Open its task")
    browser.leave_frame()
    browser.until(lambda: f"/dags/feed_{feed}/runs/" in browser.driver.current_url, "the task's page")
    assert "/tasks/load/mapped/" in browser.driver.current_url
    browser.find("body", good.name)


def test_the_page_follows_airflows_theme(browser):
    browser.open("/plugin/drops")
    browser.enter_frame()
    for theme in ("dark", "light"):
        browser.driver.execute_script("parent.document.documentElement.className = arguments[0]", theme)
        browser.until(
            lambda theme=theme: browser.find("html").value_of_css_property("color-scheme") == theme, theme
        )


def test_double_mapped_shows_three_mapped_tasks(browser, stack):
    run = stack.trigger("double_mapped")
    assert stack.finish("double_mapped", run) == "success"
    browser.open(f"/dags/double_mapped/runs/{quote(run)}/tasks/double_value/mapped")
    browser.find("a", "Task Instances [3]")
    rows = browser.until(lambda: browser.all("tbody tr:has(a[href*='/double_value/mapped/'])"), "the list")
    assert ["Success" in row.text for row in rows] == [True] * 3
