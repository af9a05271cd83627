apiVersion: 1
providers:
  - name: tokenduct
    type: file
    options:
      path: /etc/dashboards
