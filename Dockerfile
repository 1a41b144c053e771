FROM docker.io/library/python:3.11-slim AS build
COPY . /source
RUN python -m venv /opt/wireloom \
    && /opt/wireloom/bin/pip install --no-cache-dir --constraint /source/constraints.txt "/source[all]"

FROM docker.io/library/python:3.11-slim AS base
COPY --from=build /opt/wireloom /opt/wireloom
# Credential plugins keep caches in HOME, and Compose or OpenShift may choose a uid that /etc/passwd lacks.
# So any uid may write there, and HOME and USER give what programs would otherwise look up in that file.
RUN useradd --uid 1000 --user-group --home-dir /home/wireloom --no-create-home wireloom \
    && mkdir --mode 1777 /home/wireloom
ENV PATH=/opt/wireloom/bin:$PATH HOME=/home/wireloom USER=wireloom
ENTRYPOINT ["wireloom"]
CMD ["--help"]

# `--target pxe` is for a site's DHCP and TFTP server.
FROM base AS pxe
RUN apt-get update && apt-get install --yes --no-install-recommends dnsmasq-base ipxe && rm -r /var/lib/apt/lists

FROM base
USER 1000:1000
