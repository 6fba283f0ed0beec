extraEnv:
  - {name: LOG_FORMAT, value: json}
db:
  version: "16.3"
  maxConnections: 200
