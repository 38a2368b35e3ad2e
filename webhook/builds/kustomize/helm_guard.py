"""Stands between `kustomize --enable-helm` and helm, so that a repository runs no program.

A kustomization, a generator or a remote base chooses helm's home, and so its plugins; where charts
are unpacked; and the release's name, which helm takes for a flag if it looks like one.
"""

from pathlib import Path

REFUSAL = "plimsoll refuses this helm command"

# kustomize is run with a TMPDIR of its own, which holds the copy that it builds.
_SCRIPT = f"""#!/bin/sh
refuse() {{ echo "{REFUSAL}" >&2; exit 1; }}
in_scratch() {{ case $1/ in */../*) refuse ;; "$TMPDIR"/*) ;; *) refuse ;; esac; }}
in_scratch "$HELM_CONFIG_HOME"
previous=
for each; do
    [ "$previous" = --untardir ] && in_scratch "$each"
    case $each in
        -c | --short | --untar | --untardir | --repo | --version | --devel | --debug | -f) ;;
        --generate-name | --name-template | --namespace | --api-versions | --kube-version) ;;
        --include-crds | --skip-tests | --no-hooks) ;;
        -*) refuse ;;
    esac
    previous=$each
done
exec helm "$@"
"""


def guard_flag(scratch: str) -> str:
    """Writes the script, and returns the flag that makes kustomize run it in place of helm."""
    script = Path(scratch, ".plimsoll-helm")
    script.write_text(_SCRIPT)
    script.chmod(0o700)
    return f"--helm-command={script}"
