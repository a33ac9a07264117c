# The base image needs Python 3.11 or later with pip and venv, glibc and libstdc++.
ARG BASE_IMAGE=python:3.11-slim


FROM ${BASE_IMAGE} AS base
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore
WORKDIR /build


# conda-forge builds Helm for amd64 and arm64, and py-rattler picks this stage's architecture.
FROM base AS helm
# The sandbox runs the same version. tests/release/test_dockerfile.py checks that.
ARG HELM_VERSION=4.2.0
COPY requirements/sandbox.txt ./
RUN sed -n '/^py-rattler==/,/[^\\]$/p' sandbox.txt >rattler.txt \
    && python -m venv --without-pip /opt/rattler \
    && pip --python /opt/rattler/bin/python install --quiet --require-hashes -r rattler.txt
RUN XDG_CACHE_HOME=/tmp/conda/cache /opt/rattler/bin/python -c "import asyncio, rattler; \
        host = rattler.VirtualPackage.detect(); \
        specs = ['kubernetes-helm==${HELM_VERSION}']; \
        records = asyncio.run(rattler.solve(['conda-forge'], specs, virtual_packages=host)); \
        asyncio.run(rattler.install(records, '/tmp/conda/prefix', show_progress=False))" \
    && cp /tmp/conda/prefix/bin/helm /helm \
    && rm -r /tmp/conda \
    && /helm version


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
# This command imports every area. If the base lacks a library, the build fails instead of a Pod.
RUN /opt/ebbtide/bin/ebbtide crds >/dev/null


# This stage is the control plane of docker-compose.yml. It has no node, and the operator's image
# takes nothing from it.
FROM base AS sandbox
COPY requirements/sandbox.txt ./
RUN python -m venv --without-pip /opt/ebbtide \
    && pip --python /opt/ebbtide/bin/python install --quiet --require-hashes -r sandbox.txt
# Only tools.py and what it imports come in first, so that an edit elsewhere downloads nothing.
COPY src/ebbtide/watchers/errors.py src/ebbtide/watchers/resources.py ebbtide/watchers/
COPY src/ebbtide/reconcilers/framework/commands/failure.py \
    src/ebbtide/reconcilers/framework/commands/terminal.py \
    ebbtide/reconcilers/framework/commands/
COPY src/ebbtide/reconcilers/framework/formats/times.py ebbtide/reconcilers/framework/formats/
COPY src/ebbtide/sandbox/tools.py ebbtide/sandbox/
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
# The user is a number, because the kubelet cannot verify runAsNonRoot for a name.
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["ebbtide"]
CMD ["run", "--http-address", ":8080"]
