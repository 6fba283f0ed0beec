apiVersion: v2
name: orders
description: An application and its database
version: 1.0.0
appVersion: 1.0.0
dependencies:
  - name: database
    alias: db
    version: 1.0.0
