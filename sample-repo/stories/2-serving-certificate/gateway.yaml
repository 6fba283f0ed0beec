# Another controller issues the Secret gateway-tls. Mounting it is all that gitsync needs to follow it.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gateway
  namespace: edge-gateway
spec:
  selector:
    matchLabels: {app: gateway}
  template:
    metadata:
      labels: {app: gateway}
    spec:
      containers:
        - name: gateway
          image: registry.example.com/gateway:1.0.0
          volumeMounts:
            - {name: tls, mountPath: /etc/tls, readOnly: true}
      volumes:
        - name: tls
          secret: {secretName: gateway-tls}
