# .gitlab-ci.yml. It needs a privileged runner, and the variable KERNELSIGHT_URL set to the git URL of KernelSight.
claims:
  image: debian:12
  before_script:
    - apt-get update && apt-get install -y git
    - git clone --depth 1 "$KERNELSIGHT_URL" /opt/kernelsight
    - /opt/kernelsight/.ci/packages build && make -C /opt/kernelsight -j"$(nproc)" install
  script:
    - ks-run -o run.ksb --claims tests.claims -- make test
  after_script:
    - ks-redact -o shared.ksb run.ksb
    - ks-report -o report.html shared.ksb
    - ks-verify --format junit -o verdicts.xml shared.ksb
  artifacts:
    when: always
    paths: [shared.ksb, report.html]
    reports:
      junit: verdicts.xml
