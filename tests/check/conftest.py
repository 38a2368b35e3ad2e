import pytest


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes a file in an empty working directory, and returns its path."""
    monkeypatch.chdir(tmp_path)

    def write(name, content):
        file = tmp_path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return file

    return write
