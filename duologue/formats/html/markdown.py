"""Markdown as HTML that runs nothing and fetches nothing."""

from markupsafe import Markup


def to_html(text: str) -> Markup:
    from markdown_it import MarkdownIt

    markdown = MarkdownIt("commonmark", {"html": False, "breaks": True})
    return Markup(markdown.enable("table").disable("image").render(text))
