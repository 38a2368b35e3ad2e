"""The former name of `ManifestFiles`, until its callers have moved."""

from webhook.check.files import ManifestFiles


class Batch(ManifestFiles):
    read = ManifestFiles.load

    @classmethod
    def piped(cls, data: bytes) -> "Batch":
        return cls.from_bytes(data)
