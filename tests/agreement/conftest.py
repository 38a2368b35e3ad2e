from tests.continuous.conftest import start_audit  # noqa: F401
