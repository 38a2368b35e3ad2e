# Any image with Python 3.11 or later, pip and venv will do.
ARG BASE=python:3.13-slim

FROM $BASE AS build
RUN python -m venv --without-pip /opt/plimsoll
WORKDIR /source
# Dependencies first, so that a change to the source reuses their layer. pip byte-compiles all
# that it installs, which a read-only root could not do later.
COPY constraints.txt .
RUN python -m pip --python /opt/plimsoll install --no-cache-dir --only-binary :all: \
    --requirement constraints.txt
COPY pyproject.toml README.md ./
COPY webhook webhook
RUN python -m pip --python /opt/plimsoll install --no-cache-dir --constraint constraints.txt .

FROM $BASE
COPY --from=build /opt/plimsoll /opt/plimsoll
# The official Python images ship the standard library without byte code.
RUN python -c "import compileall, re, sysconfig; compileall.compile_dir(sysconfig.get_path('stdlib'), rx=re.compile('site-packages|/tests?/'), quiet=1)"
# glibc would give each thread an arena of its own, and seldom hand one back.
ENV PATH=/opt/plimsoll/bin:$PATH MALLOC_ARENA_MAX=2
USER 65532:65532
ENTRYPOINT ["plimsoll"]
CMD ["--help"]
