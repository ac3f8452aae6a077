# A cluster on one machine; see docs/clusters.md.
name: dsi-dask

x-member: &member
  image: dsi-dask:0.1.0
  pull_policy: never
  user: ${DSI_USER:?set it to $(id -u):$(id -g), the owner of the data and the certificates}
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  environment:
    DASK_SCHEDULER_ADDRESS: tls://scheduler:8786
    # Passed on where they are set.
    AWS_ACCESS_KEY_ID:
    AWS_SECRET_ACCESS_KEY:
    AWS_SESSION_TOKEN:
    AWS_REGION:
    AWS_DEFAULT_REGION:
    AWS_ENDPOINT_URL:
    AWS_ENDPOINT_URL_S3:
    AWS_SKIP_SIGNATURE:
  volumes:
    - &certificates
      type: bind
      source: ${DSI_TLS:-./tls}
      target: /run/tls
      read_only: true
    # Under the same path as on the host, so that a client there works too.
    - type: bind
      source: ${DSI_DATA:?set it to the absolute path of the folder with inputs, store and output}
      target: ${DSI_DATA}

services:
  scheduler:
    <<: *member
    build: {context: .., dockerfile: deploy/Dockerfile}
    command: [dask, scheduler, --protocol, tls, --port, "8786", --dashboard-address, ":8787"]
    environment: {}
    volumes: [*certificates]
    ports: ["127.0.0.1:8786:8786", "127.0.0.1:8787:8787"]

  worker:
    <<: *member
    # Tasks bound their own memory, and a worker that Dask paused would hold up the job.
    command:
      [dask, worker, --nthreads, "2", --no-nanny, --memory-limit, "0",
       --no-dashboard, --dashboard-address, "127.0.0.1:0"]
    depends_on: [scheduler]
    restart: unless-stopped
    deploy: {replicas: 2}

  client:
    <<: *member
    profiles: [client]
    entrypoint: [dsi-dask]
    working_dir: ${DSI_DATA}
