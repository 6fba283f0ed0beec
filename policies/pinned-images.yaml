# Every image names a digest, or a tag other than latest, so that a commit says what runs.
apiVersion: gitsync.dev/v1
kind: Policy
metadata: {name: pinned-images}
spec:
  checks:
    - name: pinned-image
      match:
        kind: [Deployment.apps, StatefulSet.apps, DaemonSet.apps, ReplicaSet.apps, Job.batch, CronJob.batch, Pod]
      rule: >-
        cel.bind(pod,
          object.kind == "Pod" ? object.spec
            : object.kind == "CronJob" ? object.spec.jobTemplate.spec.template.spec
            : object.spec.template.spec,
          (pod.containers + (has(pod.initContainers) && pod.initContainers != null ? pod.initContainers : [])).all(c,
            c.image.contains("@") || (c.image.matches(":[^/]+$") && !c.image.endsWith(":latest"))))
      message: every image needs a digest, or a tag other than latest
