apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ include "database.name" . }}
spec:
  serviceName: {{ include "database.name" . }}
  selector:
    matchLabels:
      app: {{ include "database.name" . }}
  template:
    metadata:
      labels:
        app: {{ include "database.name" . }}
    spec:
      containers:
        - name: database
          image: registry.example.com/database:{{ .Values.version }}
          args: ["--max-connections={{ .Values.maxConnections }}"]
          volumeMounts:
            - {name: passwords, mountPath: /run/passwords, readOnly: true}
      volumes:
        - name: passwords
          secret:
            secretName: {{ include "database.secretName" . }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "database.name" . }}
spec:
  clusterIP: None
  selector:
    app: {{ include "database.name" . }}
  ports:
    - {name: database, port: 5432}
