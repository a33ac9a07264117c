# Any image will do that has Python 3.11 or later, with pip and venv, on glibc and libstdc++.
ARG BASE_IMAGE=python:3.11-slim


FROM ${BASE_IMAGE} AS base
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore
WORKDIR /build


# Only tools.py and what it imports come in, so that an edit elsewhere downloads nothing.
FROM base AS installer
COPY requirements/sandbox.txt ./
RUN python -m venv --without-pip /opt/ebbtide \
    && pip --python /opt/ebbtide/bin/python install --quiet --require-hashes -r sandbox.txt
COPY src/ebbtide/watchers/errors.py src/ebbtide/watchers/resources.py ebbtide/watchers/
COPY src/ebbtide/reconcilers/framework/commands/failure.py src/ebbtide/reconcilers/framework/commands/terminal.py ebbtide/reconcilers/framework/commands/
COPY src/ebbtide/sandbox/tools.py ebbtide/sandbox/


FROM installer AS helm
RUN XDG_CACHE_HOME=/tmp/cache /opt/ebbtide/bin/python -c \
        "from ebbtide.sandbox import tools; tools.install(print, [tools.HELM])" \
    && cp /tmp/cache/ebbtide/tools-*/bin/helm /helm \
    && rm -r /tmp/cache


FROM base AS wheel
COPY requirements/build.txt ./
RUN python -m venv --without-pip /opt/hatchling \
    && pip --python /opt/hatchling/bin/python install --quiet --require-hashes -r build.txt
COPY pyproject.toml README.md LICENSE ./
COPY src src
RUN /opt/hatchling/bin/hatchling build --target wheel --directory /wheel


FROM base AS environment
COPY requirements/runtime.txt ./
RUN python -m venv --without-pip /opt/ebbtide \
    && pip --python /opt/ebbtide/bin/python install --quiet --require-hashes -r runtime.txt
COPY --from=wheel /wheel /wheel
RUN pip --python /opt/ebbtide/bin/python install --quiet --no-index --no-deps /wheel/*.whl
# This imports every area, so a library that the base lacks fails the build and not a Pod.
RUN /opt/ebbtide/bin/ebbtide crds >/dev/null


# The control plane of docker-compose.yml. It is not part of the operator's image, and has no node.
FROM installer AS sandbox
ENV XDG_CACHE_HOME=/opt/cache KUBECONFIG=/sandbox/kubeconfig HOME=/tmp PATH=/opt/ebbtide/bin:$PATH
RUN python -c "from ebbtide.sandbox import tools; tools.install(print)" \
    && rm -r /opt/cache/rattler /opt/cache/ebbtide/tools-*/bin/kube-proxy \
        /opt/cache/ebbtide/tools-*/bin/kube-scheduler /opt/cache/ebbtide/tools-*/bin/kubelet \
    && ln -s /opt/cache/ebbtide/tools-*/bin/kubectl /usr/local/bin/ \
    && chown --recursive 65532:65532 /opt/cache \
    && install --directory --owner 65532 --group 65532 /sandbox
COPY --from=wheel /wheel /wheel
RUN pip --python /opt/ebbtide/bin/python install --quiet --no-index --no-deps /wheel/*.whl
COPY --chown=65532:65532 hack/compose/control-plane.sh /usr/local/bin/control-plane
USER 65532:65532
WORKDIR /
ENTRYPOINT ["control-plane"]
CMD []


FROM ${BASE_IMAGE} AS operator
LABEL org.opencontainers.image.title="ebbtide" org.opencontainers.image.licenses="Apache-2.0"
COPY --from=helm /helm /usr/local/bin/helm
COPY --from=environment /opt/ebbtide /opt/ebbtide
# Helm keeps its caches under HOME, and /tmp is the one folder that may be writable.
ENV HOME=/tmp PATH=/opt/ebbtide/bin:$PATH PYTHONUNBUFFERED=1
# A number, or the kubelet cannot verify runAsNonRoot.
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["ebbtide"]
CMD ["run", "--http-address", ":8080"]
