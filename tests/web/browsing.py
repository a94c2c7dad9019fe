"""Helpers that drive the page in a browser."""

PHONE, DESKTOP = {"width": 360, "height": 640}, {"width": 1280, "height": 720}


def wait_until_idle(page):
    page.wait_for_selector("main[aria-busy=false]")


def click_button(page, name):
    page.get_by_role("button", name=name, exact=True).click()
    wait_until_idle(page)


def locate_statistic(page, name, row="now"):
    return page.locator(f'#headline .{row} [data-name="{name}"]')


def type_into_field(page, field, text, *, wait_after_each_key=True):
    """Replace a field's text key by key, by default waiting for the response to each key."""
    page.locator(f"#{field}").select_text()
    for key in text:
        page.keyboard.type(key)
        if wait_after_each_key:
            wait_until_idle(page)


def block_responses(page):
    """Block `/view` requests until the returned function is called."""
    blocked_routes = []
    page.route("**/view?*", lambda route: blocked_routes.append(route))

    def release():
        page.route("**/view?*", lambda route: route.continue_())
        for route in blocked_routes:
            route.continue_()

    return release
