# The image for kuberay.yaml. In the checkout's root: docker build -f cluster/Dockerfile -t IMAGE .
FROM python:3.11-slim
# KubeRay's health probes call wget.
RUN apt-get update && apt-get install --yes --no-install-recommends wget && rm -rf /var/lib/apt/lists/*
WORKDIR /app
COPY pyproject.toml constraints.txt README.md ./
COPY configs configs
COPY ral_ray ral_ray
RUN pip install --no-cache-dir -c constraints.txt --editable .
RUN useradd --create-home --uid 1000 ray
USER 1000
# Without this file a head asks cloud metadata addresses where it runs.
RUN echo '{}' > /home/ray/ray_bootstrap_config.yaml
ENV RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=disabled://none
