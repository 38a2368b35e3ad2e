"""What `check --fix` writes is what the cluster takes."""

import pytest

from tests.check.running import FOLDERS, check, copy_of


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_refused_before_and_accepted_after(kubectl, folder, tmp_path):
    for file in copy_of(folder, tmp_path).iterdir():
        lines = file.read_text().splitlines(keepends=True)
        file.write_text("".join(line for line in lines if not line.startswith("  namespace:")))
    apply = ("apply", "--dry-run=server", "-f", tmp_path)
    assert "denied the request" in kubectl(*apply, check=False).stderr

    assert check(tmp_path, "--fix", "--strict").exit_code == 0

    assert "by default" not in kubectl(*apply).stderr
