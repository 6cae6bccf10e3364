"""A Pygments lexer. It knows a keyword by its place on the line, and so needs no plugin."""

from typing import ClassVar

from pygments.lexer import RegexLexer, bygroups, default
from pygments.token import Comment, Keyword, Name, Number, Operator, Punctuation, Text, Whitespace

_SPACE, _WORD = r"[^\S\n]+", r"[^\s#]+"


class ArchitectureLexer(RegexLexer):
    name = "Layerline architecture"
    aliases = ("arch", "layerline")
    filenames = ("*.arch",)
    tokens: ClassVar = {
        "root": [
            (r"\s+", Whitespace),
            (r"#.*", Comment.Single),
            (rf"(\.(?i:def))({_SPACE})({_WORD})", bygroups(Keyword, Whitespace, Name.Function), "arguments"),
            (rf"\.{_WORD}", Keyword, "arguments"),
            (r"@[^\s#]*", Name.Variable),
            (_WORD, Name.Function, "arguments"),
        ],
        "arguments": [
            (_SPACE, Whitespace),
            (r"[@.][A-Za-z]\w*", Name.Variable),
            (r"(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?", Number),
            (r"[A-Za-z_]\w*(?=[^\S\n]*=(?!=))", Name.Attribute),
            (r"[A-Za-z_]\w*", Name),
            (r"[-+*/%<>=!]+", Operator),
            (r"[][(),]", Punctuation),
            (r"[^\n#]", Text),
            default("#pop"),
        ],
    }
