apiVersion: v1
kind: ConfigMap
metadata:
  name: web
  namespace: shop
data:
  LOG_LEVEL: info
  BANNER: Welcome
  settings.json: |
    {"currency": "EUR", "pageSize": 20}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: shop
spec:
  replicas: 2
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: app
          image: registry.example.com/shop/web:1.0.0
          env:
            - name: LOG_LEVEL
              valueFrom:
                configMapKeyRef: {name: web, key: LOG_LEVEL}
            - name: BANNER
              valueFrom:
                configMapKeyRef: {name: web, key: BANNER}
          envFrom:
            - secretRef: {name: payments}
          volumeMounts:
            - {name: settings, mountPath: /etc/shop}
        - name: proxy
          image: registry.example.com/nginx:1.27.0
          ports:
            - {name: http, containerPort: 8080}
          volumeMounts:
            - {name: proxy, mountPath: /etc/nginx/conf.d}
      volumes:
        - name: settings
          configMap:
            name: web
            items:
              - {key: settings.json, path: settings.json}
        - name: proxy
          configMap: {name: proxy}
---
apiVersion: v1
kind: Service
metadata:
  name: web
  namespace: shop
spec:
  selector: {app: web}
  ports:
    - {name: http, port: 80, targetPort: http}
