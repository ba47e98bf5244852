import pytest

from awayrun.text.shell import quote


@pytest.mark.parametrize(
    ("word", "on_windows"),
    [
        ("C:/shop/away.env", "C:/shop/away.env"),
        ("C:/Ann's shop/a & b", '"C:/Ann\'s shop/a & b"'),
        ("a,b", '"a,b"'),
        ("it's $(date)", "'it''s $(date)'"),
        ("”; calc; ’", "'”; calc; ’’'"),
    ],
)
def test_a_word_stays_one_word_in_windows_shells(word, on_windows):
    assert quote(word, "win32") == on_windows
