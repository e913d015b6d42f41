# Any image with CPython 3.11 or newer on glibc. cel-expr-python has no wheel for Alpine.
ARG BASE=docker.io/library/python:3.13-slim
FROM ${BASE}

ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore PYTHONUNBUFFERED=1

# The dependencies get a layer of their own, which a change of code leaves in the cache.
# pip compiles their bytecode, which a read-only file system could not keep.
COPY pyproject.toml constraints.txt /src/
RUN cd /src \
 && python -c 'import tomllib; p = tomllib.load(open("pyproject.toml", "rb"))["project"]; print(*p["dependencies"], *p["optional-dependencies"]["otel"], sep="\n")' >requirements.txt \
 && pip install --constraint constraints.txt --requirement requirements.txt

COPY README.md /src/
COPY tide_core /src/tide_core
COPY operator /src/operator
RUN pip install --no-deps /src && rm -r /src

# Libraries ask for the name of the user, and the platform may choose a number that has none.
ENV USER=tide
USER 65532:65532
ENTRYPOINT ["tide"]
CMD ["operator"]
