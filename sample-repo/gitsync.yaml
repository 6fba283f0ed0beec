version: 1.0.0
url: https://git.example.com/acme/config/releases/1.0.0
channels: [stable]
vars:
  domain: shop.example.com
