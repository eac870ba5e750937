"""`queuespec rules`: list the rules and the choices."""

from typing import Annotated

from typer import Argument

from .outputs import JsonOption, MarkdownOption, Outputs, write_json


def rules(
    about: Annotated[
        str, Argument(metavar="[WORD]", description="Only those that mention it.", show_default=False)
    ] = "",
    markdown: MarkdownOption = False,
    json: JsonOption = None,
) -> None:
    """List the rules, and the choices where queues differ.

    Markdown adds the tables of transitions, and the profiles.
    """
    from ..conformance import rulebook
    from ..conformance.reporting.rules_page import rules_markdown, rules_text

    Outputs(json).vetted()
    book = rulebook(about)
    if json:
        write_json(json, book)
    else:
        print(rules_markdown(book) if markdown else rules_text(book))
