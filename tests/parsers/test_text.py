import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from parsers.errors import ParseFailure
from parsers.text import decode_text

WORDS = st.sampled_from(["Fanø", "Langå", "Ærø", "SØ", "Allé", "Bolívar", "í", "€", "m³", "12,50"])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@given(
    words=st.lists(WORDS, min_size=1, max_size=4), between=st.sampled_from([" ", ";", "\n", "\r\n"])
)
@example(words=["å"], between="")
def test_even_the_shortest_text_comes_back_as_it_was_saved(encoding, words, between):
    text = between.join(words)
    assert decode_text(text.encode(encoding)) == text


@pytest.mark.parametrize("content", [b"GIF89a\xf7\x01\0", "Fanø".encode("utf-16")[:-1]])
def test_what_is_not_text_is_refused(content):
    with pytest.raises(ParseFailure, match="save text as UTF-8"):
        decode_text(content)
