# The controller's image. `gitsync install --image NAME` prints the manifests that run it.
# BASE can be any Debian that has Python 3.11 or later with venv.
ARG BASE=python:3.11-slim-bookworm

FROM $BASE AS build
COPY . /src
RUN python3 -m venv /opt/gitsync \
 && /opt/gitsync/bin/pip install --no-cache-dir /src
# The pinned helm, kustomize and sops are single files, so the rest of their packages stays behind.
RUN XDG_CACHE_HOME=/tmp/cache /opt/gitsync/bin/gitsync tools --pinned helm kustomize sops > /tmp/tools \
 && while read -r name path; do install -m 755 "$path" "/opt/gitsync/bin/$name"; done < /tmp/tools

FROM $BASE
# ssh refuses to run for a user id that has no name, and tini reaps what git and gpg leave behind.
RUN apt-get update \
 && apt-get install --yes --no-install-recommends ca-certificates git gnupg openssh-client tini \
 && apt-get clean \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 65532 --user-group --no-create-home --home-dir /tmp gitsync \
 && install -d -o 65532 -g 65532 /var/cache/gitsync
COPY --from=build /opt/gitsync /opt/gitsync
ENV PATH=/opt/gitsync/bin:$PATH XDG_CACHE_HOME=/var/cache/gitsync
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["tini", "-s", "--", "gitsync"]
CMD ["run", "--listen=:8080"]
