x-role: &role
  image: kernelsight
  build:
    context: ../..
    dockerfile: examples/deploy/Containerfile
  network_mode: none
  volumes:
    - ./shared:/shared

x-unprivileged: &unprivileged
  user: "65534"
  cap_drop: [ALL]
  read_only: true
  tmpfs: [/tmp, /var/tmp]

services:
  runtime:
    <<: [*role, *unprivileged]
    command: [runtime]
    # The jail mounts a /proc of its own, which the kernel allows only where none of the present one is masked.
    security_opt: [systempaths=unconfined]
  collector:
    <<: *role
    command: [collector, cp, input, out/copy]
    privileged: true
    pid: service:runtime
    depends_on: [runtime]
  controller:
    <<: [*role, *unprivileged]
    command: [controller]
