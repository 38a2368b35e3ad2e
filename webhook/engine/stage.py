"""Where on its way into the cluster a pod is being looked at."""

from enum import IntEnum, auto

from webhook.kube.workloads import Workload


class Stage(IntEnum):
    WRITTEN_POD = auto()
    """A pod in a file: all that the API server and both webhooks will do to it is predicted."""

    WRITTEN_TEMPLATE = auto()
    """The same for a built-in workload, whose template the API server validates as written."""

    VALID_TEMPLATE = auto()
    """The same once the API server has taken it, and knows better than we do that it is valid."""

    CUSTOM_TEMPLATE = auto()
    """The same for a template that the API server does not validate."""

    MENDING = auto()
    """For `check --fix`: every default and fix, whatever `mode` and `patch` say."""

    MUTATING = auto()
    """A live pod before our patch. It is judged only if the API server would refuse it next."""

    VALIDATING = auto()
    """A live pod as it will be stored. What is enforced is judged as it stands."""

    @staticmethod
    def written(workload: Workload) -> "Stage":
        """The stage of an object of this kind, as its author wrote it."""
        if not workload.built_in:
            return Stage.CUSTOM_TEMPLATE
        return Stage.WRITTEN_TEMPLATE if workload.template else Stage.WRITTEN_POD
