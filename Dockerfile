FROM python:3.11-slim AS build
COPY . /source
RUN python -m venv /opt/wavecard \
    && /opt/wavecard/bin/pip install --no-cache-dir --constraint /source/constraints.txt /source

FROM python:3.11-slim
# git is for `source: {git: ...}` and `export --branch`. tini collects processes whose supervisor was killed.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends git tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 wavecard \
    && install --directory --owner wavecard --mode 700 /var/lib/wavecard
COPY --from=build /opt/wavecard /opt/wavecard
RUN ln -s /opt/wavecard/bin/wavecard /usr/local/bin/wavecard

USER wavecard
WORKDIR /home/wavecard
ENV WAVECARD_HOME=/var/lib/wavecard WAVECARD_LOG=json
EXPOSE 8400
ENTRYPOINT ["tini", "--", "wavecard"]
CMD ["serve", "--host", "0.0.0.0", "--no-browser"]
