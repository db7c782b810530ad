# The image of hack/image, for those who have a container engine.
FROM rust:1.95-bookworm AS build
RUN apt-get update && apt-get install --yes --no-install-recommends unzip zstd
WORKDIR /source
COPY . .
ARG PENNANT_CONDA_URL
ARG PENNANT_HELM_URL
RUN hack/image --rootfs /rootfs

FROM scratch
COPY --from=build /rootfs /
USER 65532:65532
ENV PATH=/usr/local/bin TMPDIR=/dev/shm
ENTRYPOINT ["/usr/local/bin/pennant"]
