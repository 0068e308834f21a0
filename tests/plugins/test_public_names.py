import tallywalk


def test_every_public_name_can_be_imported():
    assert [name for name in tallywalk.__all__ if not hasattr(tallywalk, name)] == []
