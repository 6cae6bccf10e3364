"""Tells a slip of the fingers from another word. Only a slip gets a fix: `kv_heads` is not `heads`."""

from collections.abc import Collection

# Terms of the field that are one letter from a name of ours, and mean something else.
_OTHER_TERMS = frozenset({"geglu", "gelu", "reglu", "rrelu", "selu"})


def meant_name(word: str, names: Collection[str], *, are_chosen: bool = False) -> str | None:
    """The one name of which `word` is a misspelling, if there is just one.

    Names that `are_chosen` by the file's author often differ in one letter, as `left_a` and `left_b` do. So among
    those, a wrong letter is no slip.
    """
    if (word := word.casefold()) in _OTHER_TERMS:
        return None
    for allows_wrong_letter in (False, not are_chosen):
        if matches := {name for name in names if _is_slip(word, name.casefold(), allows_wrong_letter)}:
            return matches.pop() if len(matches) == 1 else None
    return None


def _is_slip(word: str, name: str, allows_wrong_letter: bool) -> bool:
    """Whether two letters are swapped, a double letter is mistyped, or one letter is missing, extra or wrong."""
    start = _common_start(word, name)
    end = _common_start(word[start:][::-1], name[start:][::-1])
    typed, right = word[start : len(word) - end], name[start : len(name) - end]
    if len(name) < 3 or any(character.isdigit() for character in typed + right):
        return False
    if len(typed) == 2 and typed == right[::-1]:
        return True
    if max(len(typed), len(right)) != 1 or not start:
        return False
    if typed and right:
        return right == name[start - 1] or (allows_wrong_letter and len(name) > 3)
    # A letter at the end makes another name, such as `stridey`, unless it is a plural's or was struck twice.
    is_other_name = not end and typed + right not in ("s", name[start - 1]) and (typed or not allows_wrong_letter)
    return max(len(word), len(name)) > 3 and not is_other_name


def _common_start(one: str, other: str) -> int:
    differing = (index for index, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differing, min(len(one), len(other)))
