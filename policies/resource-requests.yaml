# Every container tells the scheduler what it needs. A limit counts, since the request defaults to it.
apiVersion: gitsync.dev/v1
kind: Policy
metadata: {name: resource-requests}
spec:
  checks:
    - name: resource-requests
      match:
        kind: [Deployment.apps, StatefulSet.apps, DaemonSet.apps, ReplicaSet.apps, Job.batch, CronJob.batch, Pod]
      rule: >-
        cel.bind(pod,
          object.kind == "Pod" ? object.spec
            : object.kind == "CronJob" ? object.spec.jobTemplate.spec.template.spec
            : object.spec.template.spec,
          pod.containers.all(c, has(c.resources) && c.resources != null && ["cpu", "memory"].all(name,
            ["requests", "limits"].exists(part,
              part in c.resources && c.resources[part] != null && name in c.resources[part]))))
      message: every container needs requests for cpu and memory
