# What `gitsync install` prints, apart from the CRD. manifests.py fills in the names that begin with a dollar sign.
apiVersion: v1
kind: Namespace
metadata:
  name: "$namespace"
  labels:
    app.kubernetes.io/name: gitsync
    pod-security.kubernetes.io/enforce: restricted
    pod-security.kubernetes.io/warn: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: gitsync
  namespace: "$namespace"
  labels: {app.kubernetes.io/name: gitsync}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gitsync
  labels: {app.kubernetes.io/name: gitsync}
# It applies whatever git holds, roles included, and impersonates tenants; no shorter list would do.
rules:
  - {apiGroups: ["*"], resources: ["*"], verbs: ["*"]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "gitsync:$namespace"
  labels: {app.kubernetes.io/name: gitsync}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gitsync}
subjects:
  - {kind: ServiceAccount, name: gitsync, namespace: "$namespace"}
---
apiVersion: v1
kind: Service
metadata:
  name: gitsync
  namespace: "$namespace"
  labels: {app.kubernetes.io/name: gitsync}
spec:
  selector: {app.kubernetes.io/name: gitsync}
  ports:
    - {name: http, port: 8080, targetPort: http}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gitsync
  namespace: "$namespace"
  labels: {app.kubernetes.io/name: gitsync}
spec:
  replicas: $replicas
  selector:
    matchLabels: {app.kubernetes.io/name: gitsync}
  template:
    metadata:
      labels: {app.kubernetes.io/name: gitsync}
    spec:
      serviceAccountName: gitsync
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532  # as in the Dockerfile
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: gitsync}
      containers:
        - name: gitsync
          image: $image
          args:
            - run
            - --namespace=$namespace
            - --trusted-namespace=$trusted_namespace
            - --listen=:8080
            - --ui=127.0.0.1:8081  # without sign-in, it is reached through kubectl port-forward
            - --log-format=json
          env:
            - {name: XDG_CACHE_HOME, value: /var/cache/gitsync}
          ports:
            - {name: http, containerPort: 8080}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            periodSeconds: 20
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
            periodSeconds: 5
          resources:
            requests: {cpu: 100m, memory: 192Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: cache, mountPath: /var/cache/gitsync}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: cache, emptyDir: {}}
        # Keys and decrypted files pass through /tmp, so it is kept off the node's disk.
        - {name: tmp, emptyDir: {medium: Memory}}
