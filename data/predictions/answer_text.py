"""Removes what language models and their tokenizers write around an answer."""

import ast
import contextlib
import re

_QUOTED = re.compile(r"""b?('[^']*'|"[^"]*")""")
_REASONING_TAG = re.compile(r"[<\[](/?)(?:think|thinking|thought|reasoning|scratchpad)[>\]]", re.I)
# gpt-oss's channels, with their tokens or without. Every channel but the final one is reasoning.
_FINAL_CHANNEL = re.compile(r"<\|channel\|>final.{0,40}?<\|message\|>|assistantfinal", re.S)
_OTHER_CHANNEL = re.compile(r"<\|channel\|>|^(?:assistant)?analysis(?=[A-Z])")
# `<unk>` is not here: it stands for a part of the answer that was lost.
_TOKENIZER_MARK = re.compile(
    r"<\|im_start\|>assistant|<[|\uff5c][^<>]{1,40}[|\uff5c]>|\[(?:CLS|SEP|PAD)\]"
    r"|</?(?:s|pad|eos|bos|sos|extra_id_\d+|end_of_turn)>",
    re.I,
)
_MARKED_ANSWER = re.compile(r"<answer>([^<]*)</answer>|\\boxed\{([^{}]*)\}", re.I)
_LATEX_TEXT = re.compile(r"\\(?:text|texttt|mathrm)\{([^{}]*)\}")
_FENCE = re.compile(r"(?:```|~~~)(?:[a-z]{0,12}$)?", re.M)
_BULLET = re.compile(r"^[ \t]{0,8}(?:[-*+>\u2022]|#{1,6}|\d{1,5}[.)]) +", re.M)
_EMPHASIS = re.compile(r"^(_{1,2})(\S.*)\1$", re.M)


def decoded(text: str) -> str:
    """Returns the text without a bytes repr, quotation marks around it, or a tokenizer's marks."""
    text = text.strip()
    if _QUOTED.fullmatch(text):
        with contextlib.suppress(ValueError, SyntaxError):
            value = ast.literal_eval(text)
            text = value.decode() if isinstance(value, bytes) else value
    text = _OTHER_CHANNEL.sub("<think>", _FINAL_CHANNEL.sub("</think>", text))
    return _TOKENIZER_MARK.sub("\n", text).replace("\u2581", " ").strip()


def outside_reasoning(text: str) -> str:
    kept, *rest = _REASONING_TAG.split(text)
    is_open = False
    for slash, following in zip(rest[::2], rest[1::2], strict=True):
        if slash and not is_open:  # a chat template wrote the opening tag into the prompt
            kept = ""
        is_open = not slash
        if not is_open:
            kept += f"\n{following}"
    return kept


def plain(text: str, alphabet: str) -> str:
    """Returns what is outside reasoning or, if some of that is marked, only that, in plain lines.

    Characters in `alphabet`, which answers are spelled with, are not taken for markdown.
    """
    kept = outside_reasoning(decoded(text)).replace("\r", "")
    marked = "\n".join(map("".join, found := _MARKED_ANSWER.findall(_LATEX_TEXT.sub(r"\1", kept))))
    text = _BULLET.sub("", _FENCE.sub("", marked if found else kept))
    text = _EMPHASIS.sub(r"\2", text).replace("\\_", "_")
    return text.translate({ord(mark): None for mark in "*`$" if mark not in alphabet}).strip()
