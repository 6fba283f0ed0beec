# No pod reaches into its node.
apiVersion: gitsync.dev/v1
kind: Policy
metadata: {name: unprivileged}
spec:
  checks:
    - name: privileged-container
      match: &workloads
        kind: [Deployment.apps, StatefulSet.apps, DaemonSet.apps, ReplicaSet.apps, Job.batch, CronJob.batch, Pod]
      rule: >-
        cel.bind(pod,
          object.kind == "Pod" ? object.spec
            : object.kind == "CronJob" ? object.spec.jobTemplate.spec.template.spec
            : object.spec.template.spec,
          (pod.containers + (has(pod.initContainers) && pod.initContainers != null ? pod.initContainers : [])).all(c,
            !has(c.securityContext) || c.securityContext == null
              || !has(c.securityContext.privileged) || c.securityContext.privileged != true))
      message: a container is privileged
    - name: host-namespace
      match: *workloads
      rule: >-
        cel.bind(pod,
          object.kind == "Pod" ? object.spec
            : object.kind == "CronJob" ? object.spec.jobTemplate.spec.template.spec
            : object.spec.template.spec,
          ["hostNetwork", "hostPID", "hostIPC"].all(key, !(key in pod) || pod[key] != true))
      message: the pod shares its node's network, processes or IPC
    - name: host-path
      match: *workloads
      rule: >-
        cel.bind(pod,
          object.kind == "Pod" ? object.spec
            : object.kind == "CronJob" ? object.spec.jobTemplate.spec.template.spec
            : object.spec.template.spec,
          !has(pod.volumes) || pod.volumes == null || pod.volumes.all(v, !has(v.hostPath)))
      message: the pod mounts a hostPath volume
