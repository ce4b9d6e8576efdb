FROM python:3.11-slim-bookworm AS build
COPY . /source
RUN python -m venv /opt/kubewake \
    && /opt/kubewake/bin/pip install --no-cache-dir --constraint /source/requirements.txt "/source[s3]"

FROM python:3.11-slim-bookworm AS base
COPY --from=build /opt/kubewake /opt/kubewake
# A named volume takes its owner from the folder that it is mounted on.
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /tmp kubewake \
    && install --directory --owner=10001 --group=10001 /data
ENV PATH=/opt/kubewake/bin:$PATH \
    HOME=/tmp \
    KUBEWAKE_LAKE=/data/lake
WORKDIR /data

FROM base AS notebook
RUN --mount=source=requirements.txt,target=/requirements.txt \
    pip install --no-cache-dir --constraint /requirements.txt "jupyterlab>=4.4"
COPY --chown=10001:10001 notebooks /notebooks
WORKDIR /notebooks
USER 10001:10001
ENTRYPOINT ["jupyter", "lab"]

FROM base AS kubewake
USER 10001:10001
EXPOSE 8080
ENTRYPOINT ["kubewake"]
CMD ["--help"]
