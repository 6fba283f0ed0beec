apiVersion: apps/v1
kind: Deployment
metadata:
  name: catalog
  namespace: catalog-prod
spec:
  selector:
    matchLabels: {app: catalog}
  template:
    metadata:
      labels: {app: catalog}
    spec:
      containers:
        - name: catalog
          image: registry.example.com/catalog:1.0.0
