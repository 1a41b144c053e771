FROM python:3.11-slim AS build
COPY . /source
RUN python -m venv /opt/wireloom \
    && /opt/wireloom/bin/pip install --no-cache-dir --constraint /source/constraints.txt "/source[all]"

FROM python:3.11-slim AS base
COPY --from=build /opt/wireloom /opt/wireloom
RUN useradd --uid 1000 --user-group --create-home wireloom
ENV PATH=/opt/wireloom/bin:$PATH
ENTRYPOINT ["wireloom"]
CMD ["--help"]

# `--target pxe` is for a site's DHCP and TFTP server.
FROM base AS pxe
RUN apt-get update && apt-get install --yes --no-install-recommends dnsmasq-base ipxe && rm -r /var/lib/apt/lists

FROM base
USER 1000:1000
