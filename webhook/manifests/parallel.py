"""Parses the documents of a large input on other cores, ahead of the process that reads them."""

import os
import pickle
import warnings
from collections.abc import Sequence
from contextlib import suppress
from itertools import cycle
from typing import Any, BinaryIO

from webhook.errors import InputError
from webhook.manifests.outline import Outline
from webhook.manifests.parser import ParseCache, parse
from webhook.manifests.reader import scan


class ParsedAhead(ParseCache):
    """Each worker scans all the files, and sends its share of the documents through a pipe.

    Whatever does not arrive, as when it has an error, is parsed here, so the result is the same.
    """

    def __init__(self, files: Sequence[bytes], workers: int) -> None:
        # Beside one worker, this process has time for a third of the documents.
        self._turns = cycle([None, 0, 0] if workers == 1 else range(workers))
        self._own_turn: int | None = None
        self._pipes: list[BinaryIO] = []
        self._workers: list[int] = []
        for turn in range(workers):
            reading, writing = os.pipe()
            self._pipes.append(open(reading, "rb"))  # noqa: PTH123, SIM115
            # Python warns of forking beside a progress bar's thread, whose locks no worker needs.
            with open(writing, "wb") as pipe, warnings.catch_warnings(action="ignore"):  # noqa: PTH123
                self._workers.append(os.fork())
                if not self._workers[-1]:
                    self._work(turn, files, pipe)

    def parse(self, source: memoryview) -> tuple[Any, Outline]:
        turn, parsed = next(self._turns), None
        if self._own_turn is not None:
            if turn == self._own_turn:
                with suppress(InputError):
                    parsed = parse(source)
                pickle.dump((hash(bytes(source)), parsed), self._pipes[0])
            return None, Outline()
        if turn is not None:
            with suppress(EOFError, pickle.UnpicklingError):
                digest, parsed = pickle.load(self._pipes[turn])
                parsed = parsed if digest == hash(bytes(source)) else None
        return parsed or parse(source)

    def close(self) -> None:
        for pipe, worker in zip(self._pipes, self._workers, strict=True):
            pipe.close()
            os.waitpid(worker, 0)

    def _work(self, turn: int, files: Sequence[bytes], pipe: BinaryIO) -> None:
        try:
            for inherited in self._pipes:
                inherited.close()
            self._own_turn, self._pipes = turn, [pipe]
            for data in files:
                list(scan(data, "", cache=self))
            pipe.flush()
        finally:
            os._exit(0)
