"""The review page, on simulated scores."""

from playwright.sync_api import expect

from classpulse.review.server import create_app
from classpulse.review.session import ReviewSession
from tests.browser.helpers import check_layouts
from tests.http_server import serve_app
from tests.review.populations import answer_items, write_study_with_video


def test_a_reviewer_answers_with_keys_undoes_and_resumes(browser, tmp_path):
    results, errors = write_study_with_video(tmp_path), []
    session = ReviewSession(results)
    answer_items(session, 23, lambda item: "other")

    def press_answer(key, expected_count):
        expect(page.get_by_alt_text("The marked person")).to_be_visible()
        page.keyboard.press(key)
        expect(page.get_by_text(f"{expected_count} of 80 answers")).to_be_visible()

    with serve_app(create_app(session, "Ada", "secret")) as origin, browser.new_page() as page:
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(origin)
        expect(page.get_by_role("alert")).to_contain_text("Open the link")
        page.goto(f"{origin}/#token=secret")
        page.reload()
        expect(page.get_by_role("status")).to_contain_text("Keep going")
        page.keyboard.press("r")
        expect(page.get_by_alt_text("The room")).to_be_visible()
        page.keyboard.press("r")
        check_layouts(page, "review")

        press_answer("1", 24)
        press_answer("u", 23)
        press_answer("3", 24)
        press_answer("x", 25)
        page.get_by_label("Students without a box").fill("2")
        page.keyboard.press("Enter")
        expect(page.get_by_text("Students who were not tracked: 16.7%")).to_be_visible()
        page.reload()
        expect(page.get_by_text("25 of 80 answers")).to_be_visible()
        page.get_by_role("button", name="Write the tables").click()
        expect(page.get_by_text("Hájek")).to_be_visible()

    answers = [label.answer for label in ReviewSession(results).labels[23:]]
    assert answers == ["sleeping", "not_a_student", "2"]
    assert (results / "review/estimates.csv").exists()
    assert errors == []
