"""The options with which `audit` and `recommend` choose their sources of use."""

import re
from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from webhook.cli.options import FILE, together
from webhook.usage.sources import HEADER_VARIABLE, TOKEN_VARIABLE, PrometheusOptions, UsageOptions

_SECONDS = {"m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_MAX_DAYS = 100
"""Prometheus reserves memory for every step of a query, whether or not it has samples."""
_URL = re.compile(r"https?://[^\s/?#@]+(/[^\s?#@]*)?")
_LABEL = re.compile(r"""([a-zA-Z_]\w*)=(["']?)(.+)\2""", re.ASCII)

_options = together(
    click.option("--prometheus", "url", metavar="URL", help="Read peaks from this Prometheus."),
    click.option("--history", metavar="TIME", help="How far back to read.  [default: 14d]"),
    click.option(
        "--prometheus-token-file",
        "token_file",
        type=FILE,
        metavar="FILE",
        help=f"A bearer token. Without it, ${TOKEN_VARIABLE}.",
    ),
    click.option(
        "--prometheus-header-file",
        "header_file",
        type=FILE,
        metavar="FILE",
        help=f"Lines of `Name: value`. Without it, ${HEADER_VARIABLE}.",
    ),
    click.option(
        "--prometheus-ca-file", "ca_file", type=FILE, metavar="FILE", help="A private CA, as PEM."
    ),
    click.option(
        "--prometheus-label",
        "labels",
        metavar="NAME=VALUE",
        multiple=True,
        help="Read only series with this label, such as cluster=prod. May be repeated.",
    ),
    click.option(
        "--no-kubelets", is_flag=True, help="Do not read use from kubelets (nodes/proxy)."
    ),
)


def usage_options(command: Callable[..., None]) -> Callable[..., None]:
    """Gives the command one argument, `usage`."""

    @_options
    @wraps(command)
    def with_usage(
        *,
        url: str | None,
        history: str | None,
        labels: tuple[str, ...],
        no_kubelets: bool,
        **others: Any,
    ) -> None:
        files = {name: others.pop(name) for name in ("token_file", "header_file", "ca_file")}
        if url is not None:
            if files["ca_file"] and not url.startswith("https:"):
                raise click.UsageError("--prometheus-ca-file needs an https URL")
            seconds, pairs = _seconds(history or "14d"), tuple(map(_label, labels))
            prometheus = PrometheusOptions(_checked_url(url), seconds, labels=pairs, **files)
        elif history or labels or any(files.values()):
            raise click.UsageError("--history and the --prometheus-* options need --prometheus")
        else:
            prometheus = None
        command(usage=UsageOptions(not no_kubelets, prometheus), **others)

    return with_usage


def _checked_url(url: str) -> str:
    """The error does not repeat it, since it may hold a password."""
    if not _URL.fullmatch(url):
        raise click.UsageError(
            "--prometheus takes http[s]://HOST[:PORT][/PREFIX]; "
            "put any credentials in --prometheus-token-file or --prometheus-header-file"
        )
    return url


def _seconds(text: str) -> int:
    is_valid = re.fullmatch(r"([0-9]{1,4}[mhdw])+", text)
    parts = re.findall(r"([0-9]+)(.)", text) if is_valid else ()
    if not (seconds := sum(int(number) * _SECONDS[unit] for number, unit in parts)):
        raise click.UsageError("--history takes a length of time, such as 14d, 2w or 36h")
    if seconds > _MAX_DAYS * _SECONDS["d"]:
        raise click.UsageError(f"--history may be at most {_MAX_DAYS}d")
    return seconds


def _label(text: str) -> tuple[str, str]:
    if not (found := _LABEL.fullmatch(text)):
        raise click.UsageError("--prometheus-label takes NAME=VALUE, such as cluster=prod")
    return found[1], found[3]
