"""An independent Markdown parser, to see what readers will see."""

from markdown_it import MarkdownIt

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def inline(tokens):
    return [child for token in tokens for child in token.children or ()]
