apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: shop
resources:
  - ../base
images:
  - {name: registry.example.com/shop/worker, newTag: 1.0.0}
configMapGenerator:
  - name: worker
    behavior: merge
    literals: [QUEUE=orders]
