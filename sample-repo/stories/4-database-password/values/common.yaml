extraEnv:
  - {name: TZ, value: UTC}
  - {name: LOG_FORMAT, value: text}
