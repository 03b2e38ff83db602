from playwright.sync_api import expect

from streameval import evaluate


def test_the_page_works_inside_a_notebook(page, show):
    columns = {"score": [0.9, 0.8, 0.3, 0.1], "label": [1, 0, 1, 0], "model": ['"></iframe><b>'] * 4}
    show(f'<meta charset="utf-8">{evaluate(columns)._repr_html_()}'.encode())
    inner = page.frame_locator("iframe")
    expect(inner.locator("body")).to_contain_text("0.75")
    expect(inner.locator(".main-svg").first).to_be_visible()
    assert not page.locator("b").count()
