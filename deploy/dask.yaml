# Dask's settings for client, scheduler and workers. Whoever reaches a scheduler or a worker can
# run code there, so every connection must show a certificate.
distributed:
  comm:
    require-encryption: true
    tls:
      ca-file: "/run/tls/ca.pem"
      client: {cert: "/run/tls/cert.pem", key: "/run/tls/key.pem"}
      scheduler: {cert: "/run/tls/cert.pem", key: "/run/tls/key.pem"}
      worker: {cert: "/run/tls/cert.pem", key: "/run/tls/key.pem"}
  scheduler:
    # A frozen worker holds up a job until the scheduler gives up on it.
    worker-ttl: 60s
    http:
      # Dask's own, without the proxy to workers' dashboards.
      routes:
        - distributed.http.scheduler.prometheus
        - distributed.http.scheduler.info
        - distributed.http.scheduler.json
        - distributed.http.health
        - distributed.http.statics
