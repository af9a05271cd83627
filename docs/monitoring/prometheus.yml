global:
  scrape_interval: 5s

scrape_configs:
  - job_name: tokenduct
    static_configs:
      # The --metrics-port of each server, which needs no key.
      - targets: ["127.0.0.1:9400"]
