# Starts once everything else is healthy. A Job cannot be changed, so a new one replaces it.
apiVersion: batch/v1
kind: Job
metadata:
  name: smoke-test
  namespace: shop
  annotations:
    gitsync.dev/wave: "1"
    gitsync.dev/recreate: "true"
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: test
          image: registry.example.com/shop/smoke-test:1.0.0
          args: [http://web.shop]
