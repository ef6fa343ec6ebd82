# A job's image with the SDKs in it, for the end-to-end tests.
ARG BASE=python:3.12-slim
FROM ${BASE}
COPY requirements.txt /opt/
RUN python -m venv /opt/sdk && /opt/sdk/bin/pip install --no-cache-dir -r /opt/requirements.txt
ENV PATH=/opt/sdk/bin:$PATH
