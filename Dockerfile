# docker build -t classpulse .
# docker build -t classpulse:gpu --build-arg EXTRAS='[gpu]' .
FROM node:26-bookworm-slim AS node

# Node.js compiles the front end into the wheel, and stays out of the final image.
FROM python:3.14-slim-bookworm AS wheel
RUN apt-get update && apt-get install -y --no-install-recommends libatomic1
COPY --from=node /usr/local /opt/node
ENV PATH=$PATH:/opt/node/bin
WORKDIR /src
COPY . .
RUN pip install --constraint requirements.lock uv \
    && uv build --wheel --build-constraints requirements.lock

FROM python:3.14-slim-bookworm

# OpenCV's libraries; Redis for `up`; wget for KubeRay; a compiler for torch.compile.
RUN apt-get update \
    && apt-get install -y --no-install-recommends g++ libgl1 libglib2.0-0 redis-server wget \
    && rm -rf /var/lib/apt/lists/*

ARG EXTRAS=""
COPY --from=wheel /src/requirements.lock /src/dist/*.whl /src/
RUN pip install --no-cache-dir --constraint /src/requirements.lock uv \
    && uv pip install --system --no-cache --compile-bytecode \
        --constraints /src/requirements.lock --build-constraints /src/requirements.lock \
        "$(echo /src/*.whl)${EXTRAS}" \
    && rm -rf /src

# With the weights in the image, no container needs the internet.
ENV CLASSPULSE_MODELS_DIR=/opt/models
RUN python -c "from classpulse.perception.runtime.weights import find_weights; \
from classpulse.schemas.settings import Settings; find_weights(Settings(cache_dir='/opt/models'))"

# An empty ray_bootstrap_config.yaml stops Ray from querying cloud metadata addresses.
RUN useradd --create-home --uid 1000 classpulse \
    && echo '{}' > /home/classpulse/ray_bootstrap_config.yaml \
    && install -d -o 1000 -m 700 /data /cache
ENV CLASSPULSE_DATA_DIR=/data CLASSPULSE_CACHE_DIR=/cache MALLOC_ARENA_MAX=2 \
    RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9
USER 1000
WORKDIR /home/classpulse
EXPOSE 8000
CMD ["classpulse", "up"]
