# Every image, as a target: operator, agent, trainer, trainer-cuda, own-trainer and own-trainer-cuda. See docs/images.md.
#
#   docker build --file images/Dockerfile --target operator --tag cultivar-operator .

# Debian with Rust. The images get their C libraries from it.
ARG BUILDER=docker.io/library/rust:1.95-bookworm
# What the images start from: nothing, or an image of the builder's Debian release.
ARG BASE=scratch

FROM ${BUILDER} AS tools
RUN apt-get update && \
    apt-get install --yes --no-install-recommends binutils ca-certificates g++ jq rsync && \
    rm -rf /var/lib/apt/lists/*

FROM tools AS libtorch
RUN apt-get update && \
    apt-get install --yes --no-install-recommends dataset-fashion-mnist python3-pip && \
    rm -rf /var/lib/apt/lists/*
COPY images/contents/libtorch.txt /opt/
RUN pip install --no-cache-dir --no-compile --no-deps --target /opt/libtorch --requirement /opt/libtorch.txt
ENV LIBTORCH=/opt/libtorch/torch

FROM libtorch AS cuda-files
COPY images/contents/common.sh images/contents/cuda* /context/images/contents/
COPY trainer-image/shim/cultivar_cuda.* /context/trainer-image/shim/
RUN pip install --no-cache-dir --no-compile --no-deps --target /opt/cuda --requirement /context/images/contents/cuda.txt && \
    /context/images/contents/cuda.sh /opt/cuda /image && \
    rm -rf /opt/cuda

FROM tools AS operator-files
COPY . /context
ARG PROFILE=release
RUN --mount=type=cache,id=cultivar-crates,target=/usr/local/cargo/registry \
    --mount=type=cache,id=cultivar-build,target=/build,sharing=locked \
    /context/images/compile.sh operator

FROM tools AS agent-files
COPY . /context
ARG PROFILE=release
RUN --mount=type=cache,id=cultivar-crates,target=/usr/local/cargo/registry \
    --mount=type=cache,id=cultivar-build,target=/build,sharing=locked \
    /context/images/compile.sh agent

FROM libtorch AS trainer-files
COPY . /context
ARG PROFILE=release
RUN --mount=type=cache,id=cultivar-crates,target=/usr/local/cargo/registry \
    --mount=type=cache,id=cultivar-build,target=/build,sharing=locked \
    /context/images/compile.sh trainer

FROM libtorch AS own-trainer-files
COPY . /context
# From --build-context own-crate=PATH.
COPY --from=own-crate . /own-crate
ARG PROFILE=release
RUN --mount=type=cache,id=cultivar-crates,target=/usr/local/cargo/registry \
    --mount=type=cache,id=cultivar-build,target=/build,sharing=locked \
    /context/images/compile.sh trainer /own-crate

FROM ${BASE} AS base
ENV PATH=/usr/local/bin:/usr/bin:/bin
USER 65532:65532

FROM base AS cuda
COPY --from=cuda-files /image/ /
# Where nodes mount the driver. NVIDIA_VISIBLE_DEVICES stays unset, or a pod that asked for no GPU would get them all.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64:/usr/lib64
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility

FROM base AS operator
COPY --from=operator-files /image/ /
COPY --from=operator-files /program/ /usr/local/bin/
ENTRYPOINT ["cultivar-operator"]

FROM base AS agent
COPY --from=agent-files /image/ /
COPY --from=agent-files /program/ /usr/local/bin/
ENTRYPOINT ["cultivar-agent"]

FROM base AS own-trainer
COPY --from=own-trainer-files /image/ /
COPY --from=own-trainer-files /program/ /usr/local/bin/

FROM cuda AS own-trainer-cuda
COPY --from=own-trainer-files /image/ /
COPY --from=own-trainer-files /program/ /usr/local/bin/

FROM cuda AS trainer-cuda
COPY --from=trainer-files /image/ /
COPY --from=trainer-files /program/ /usr/local/bin/
ENTRYPOINT ["cultivar-trainer"]

FROM base AS trainer
COPY --from=trainer-files /image/ /
COPY --from=trainer-files /program/ /usr/local/bin/
ENTRYPOINT ["cultivar-trainer"]
