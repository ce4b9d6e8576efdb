"""What the lake holds, and what is wrong with it."""

from contextlib import suppress
from importlib.metadata import version

from fastapi import Response

from kubewake import KubewakeError
from kubewake.api import questions
from kubewake.api.status import MOST_PROBLEMS_SHOWN
from kubewake.web.context import AnswersOf
from kubewake.web.pages.page import PageOf, page_router

router = page_router()


@router.get("/status")
def status(page: PageOf, answers: AnswersOf) -> Response:
    found, fresh = questions.status(answers), {}
    with suppress(KubewakeError):  # a damaged file can hide the data's end, and `found` names that file
        fresh = {each.cluster: each for each in answers.freshness()}
    return page.render("status", found=found, fresh=fresh, most=MOST_PROBLEMS_SHOWN, version=version("kubewake"))
