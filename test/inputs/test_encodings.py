"""Text in the encodings that editors save, from whole files and line by line."""

import pytest

from riem_planner.batch.request_lines import numbered_lines
from riem_planner.inputs.files import decode

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("text", ["", "id: °", "id: ü", "id: é\n\x1a", "# 5 € – “Größe”\r\n"])
def test_short_texts_come_out_right(text, encoding, caplog):
    assert decode(text.encode(encoding)) == text
    assert not caplog.records


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_batch_may_have_its_first_accent_far_down(tmp_path, encoding):
    lines = ['{"id": "plain"}'] * 2000 + ['{"id": "ü"}', '{"goal": ["90°"]}']
    (tmp_path / "all.jsonl").write_bytes("\r\n".join(lines).encode(encoding))
    assert [line.text for line in numbered_lines(tmp_path / "all.jsonl")] == lines


def test_batches_of_different_encodings_may_be_joined(tmp_path):
    line = '{"id": "ü"}\n'
    parts = [line.encode(encoding) for encoding in ("cp1252", "utf-8-sig", "utf-8")]
    (tmp_path / "all.jsonl").write_bytes(b"".join(parts))
    assert [found.text for found in numbered_lines(tmp_path / "all.jsonl")] == [line.strip()] * 3


@pytest.mark.parametrize(
    ("declared", "actual", "name"),
    [
        ("ISO-8859-2", "iso-8859-2", "łokieć"),
        ("Shift_JIS", "shift_jis", "手首"),
        ("ISO-8859-2", "utf-8", "łokieć"),
        ("UTF-8", "cp1252", "Größe"),
        ("unheard-of", "cp1252", "Größe"),
    ],
)
def test_xml_that_is_not_unicode_is_read_as_it_declares(declared, actual, name):
    text = f'<?xml version="1.0" encoding="{declared}"?><robot name="{name}"/>'
    assert decode(text.encode(actual)) == text
