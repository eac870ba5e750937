"""`queuespec rules`: list the rules and the choices."""

from typing import Annotated

from typer import Argument

from .outputs import JsonOption, MarkdownOption, Outputs, write_json
lazy from ..conformance import rulebook
lazy from ..conformance.reporting.rules_page import rules_markdown, rules_text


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
    Outputs(json).vetted()
    book = rulebook(about)
    if json:
        write_json(json, book)
    else:
        print(rules_markdown(book) if markdown else rules_text(book))
