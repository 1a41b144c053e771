# Wireloom's image with an operator, its libraries and a credential plugin. docs/compose.md shows how to run it.
ARG WIRELOOM_IMAGE=localhost/wireloom
FROM $WIRELOOM_IMAGE
USER 0

# `pip check` fails the build if a library has replaced one of Wireloom's with a version that does not suit it.
COPY requirements.txt /operator/
RUN pip install --no-cache-dir --requirement /operator/requirements.txt && pip check

COPY plugins/ /usr/local/bin/
COPY banner.py /operator/
# COPY keeps the modes of your files, and the container may run as any user.
RUN chmod -R a+rX /operator /usr/local/bin

USER 1000:1000
