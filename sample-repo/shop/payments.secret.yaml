apiVersion: v1
kind: Secret
metadata:
  name: payments
  namespace: shop
stringData:
  PAYMENTS_API_KEY: made-up-payments-key
