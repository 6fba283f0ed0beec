from gitsync.state.records import Record


def test_what_an_intent_was_aimed_at_is_stored_where_the_first_release_does_not_look():
    record = Record(b"{}", intent=Record(b"[]", aimed_at="uid/label"))
    first, later = record.to_parts()
    assert first == Record(b"{}", intent=Record(b"[]")).to_json()
    assert Record.from_parts(first, later) == record
    assert Record.from_parts(first) == record.not_landed()  # as after the first release has saved it again
