# Copy to .gitlab-ci.yml.
#
# A merge request's own pipeline runs the merge request's copy of this file, so it gets no secret and only checks.
# The review runs in a pipeline of the protected default branch, which a webhook starts:
#
# 1. Add the variable GITSYNC_PACKAGE: what pip installs gitsync from, at a pinned version.
# 2. Add the protected variables KUBECONFIG (of type File) and GITLAB_TOKEN (an access token with the scope api).
#    The Sync's gitSecret supplies what git needs to fetch.
# 3. Create a pipeline trigger token, and add a webhook for merge request events with the URL
#    https://GITLAB_HOST/api/v4/projects/PROJECT_ID/ref/main/trigger/pipeline?token=TRIGGER_TOKEN
#    Give your other jobs a rule that keeps them out of pipelines whose source is "trigger".

variables:
  SYNC: shop
  FOLDER: clusters/prod

.gitsync:
  image: python:3.12
  timeout: 15m
  before_script:
    - pip install --quiet "$GITSYNC_PACKAGE"

gitsync check:
  extends: .gitsync
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    GIT_DEPTH: "0"
  script:
    - gitsync check "$FOLDER" --no-decrypt
    - gitsync diff "$CI_MERGE_REQUEST_DIFF_BASE_SHA" --path "$FOLDER" --no-decrypt

gitsync review:
  extends: .gitsync
  rules:
    - if: $CI_PIPELINE_SOURCE == "trigger" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  variables:
    GIT_STRATEGY: none
  resource_group: gitsync-review
  allow_failure: true # the verdict is the status on the merge request's commit, not this branch's pipeline
  script:
    - NUMBER=$(python -c 'import json, sys; print(int(json.load(sys.stdin)["object_attributes"]["iid"]))' < "$TRIGGER_PAYLOAD")
    - gitsync review "$SYNC" --pr "$NUMBER" --forge gitlab --api-url "$CI_API_V4_URL"
