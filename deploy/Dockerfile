# From the repository's root: docker build -f deploy/Dockerfile -t streameval:0.1.0 .
FROM python:3.14.8-slim-trixie AS base

FROM base AS build
# Every command and payload format. `all` would add scikit-learn, which only the Python API uses.
ARG EXTRAS=aws,files,join,schemas
COPY . /source
RUN python -m venv --without-pip /opt/streameval \
    && pip --python /opt/streameval/bin/python install --no-cache-dir "/source${EXTRAS:+[$EXTRAS]}"

FROM base
COPY --from=build /opt/streameval /opt/streameval
ENV PATH=/opt/streameval/bin:$PATH \
    STREAMEVAL_LISTEN=0.0.0.0:9841
# By number, so that Kubernetes can tell that it is not root.
USER 65532:65532
EXPOSE 9841
ENTRYPOINT ["streameval"]
CMD ["--help"]
