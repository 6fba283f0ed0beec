version: "16.0"
maxConnections: 100
auth:
  # A password that is left empty is generated at the install.
  adminPassword: ""
  password: ""
  # A Secret with the keys admin-password and password, to use instead of the chart's own.
  existingSecret: ""
