FROM python:3.11-slim-bookworm AS base
ENV PATH=/opt/hazegrid/bin:$PATH HF_HUB_CACHE=/opt/hazegrid/models

FROM base AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY services services
RUN python -m venv /opt/hazegrid && pip install --no-cache-dir -c constraints.txt .
COPY --chmod=755 docker/entrypoint /opt/hazegrid/bin/entrypoint
# A short replay trains, updates and asks a forest, which compiles the kernels that every city uses.
RUN mkdir /opt/hazegrid/numba \
    && hazegrid simulate city --out city --days 4 --participants 1 \
    && NUMBA_CACHE_DIR=/source/numba entrypoint replay city --data data \
    && cp -R /source/numba/. /opt/hazegrid/numba && chmod -R a+rX /opt/hazegrid/numba
# If Hugging Face cannot be reached, the image has no photo network, and `features` says so.
RUN mkdir /opt/hazegrid/models \
    && (python -c "import hazegrid.features.photo as photo; photo.find_weights()" || true) \
    && chmod -R a+rX /opt/hazegrid/models

FROM base
COPY --from=build /opt/hazegrid /opt/hazegrid
# A new volume takes the owner of the folder that it is mounted on.
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /tmp hazegrid \
    && install -d -o hazegrid -g hazegrid /cities /data
# Only /tmp need be writable: numba's and matplotlib's caches and large uploads go there.
ENV HOME=/tmp NUMBA_CACHE_DIR=/tmp/numba HAZEGRID_HOST=0.0.0.0 HAZEGRID_PORT=8000
USER 10001:10001
WORKDIR /data
EXPOSE 8000
ENTRYPOINT ["entrypoint"]
CMD ["--help"]
