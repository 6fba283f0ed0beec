replicas: 1
extraEnv: []
db: {}
