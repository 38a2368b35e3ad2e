"""`serve` touches a cluster only when a flag asks, and says so when flags do not fit."""

import pytest
from click.testing import CliRunner

from webhook.cli.main import main


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--no-baseline"], "--no-baseline needs --cluster-namespace"),
        (["--cluster-namespace=a", "--policy=p"], "--policy does not go with --cluster-namespace"),
        (["--cluster-namespace=a"], "error: no cluster is configured"),
    ],
)
def test_a_wrong_combination_is_one_clear_line(flags, words, tmp_path):
    nowhere = {"KUBECONFIG": str(tmp_path / "none"), "KUBERNETES_SERVICE_HOST": None}

    result = CliRunner().invoke(main, ["serve", *flags], env=nowhere)

    assert result.exit_code == 2
    assert words in result.stderr
