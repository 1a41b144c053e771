FROM python:3.11-slim AS build
COPY . /source
RUN python -m venv /opt/wireloom \
    && /opt/wireloom/bin/pip install --no-cache-dir --constraint /source/constraints.txt "/source[all]"

FROM python:3.11-slim
COPY --from=build /opt/wireloom /opt/wireloom
RUN useradd --uid 1000 --user-group --create-home wireloom
ENV PATH=/opt/wireloom/bin:$PATH
USER 1000:1000
ENTRYPOINT ["wireloom"]
CMD ["--help"]
