# A tag must agree with this version: v1.0.0.
version: 1.0.0
url: https://git.example.com/acme/catalog/releases/1.0.0
channels: [stable]
