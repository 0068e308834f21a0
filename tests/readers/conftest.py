import pytest

from tallywalk import SpecError
from tallywalk.compiler.files import read_data


@pytest.fixture
def read(tmp_path):
    """Write a file with this extension and content, and read it."""

    def read(extension, content, options=None):
        path = tmp_path / f"data.{extension}"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_data(path, **options or {}).value

    return read


@pytest.fixture
def refusal(read):
    """The line and the whole message with which `read` refuses a file."""

    def refusal(*arguments):
        with pytest.raises(SpecError) as caught:
            read(*arguments)
        return caught.value.place.line if caught.value.place else 0, str(caught.value)

    return refusal
