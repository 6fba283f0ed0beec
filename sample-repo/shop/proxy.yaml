apiVersion: v1
kind: ConfigMap
metadata:
  name: proxy
  namespace: shop
  annotations:
    gitsync.dev/template: "true"
data:
  nginx.conf: ${{ file("nginx.conf") }}
  server-name.inc: server_name ${{ vars.domain }};
