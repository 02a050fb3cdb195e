# Include from .gitlab-ci.yml, and set ULPGATE_ARCHIVE to the address of an archive that `cpack`
# made. docs/ci.md says what to adapt.

.ulpgate:
  image: debian:12
  # Every job has rules, so that all of them are in the same pipelines.
  rules:
    - if: $CI_PIPELINE_SOURCE
  before_script:
    - apt-get update -qq && apt-get install -qq -y ca-certificates cmake curl g++ git make
    - mkdir -p /opt/ulpgate
    - curl --fail --location "$ULPGATE_ARCHIVE" | tar -xz --strip-components 1 -C /opt/ulpgate
    - export PATH="/opt/ulpgate/bin:$PATH"

.ulpgate-shard:
  extends: .ulpgate
  stage: test
  parallel: 2
  script:
    - cmake -B build && cmake --build build
    - >
      ulpgate run $FLAGS --shard "$CI_NODE_INDEX/$CI_NODE_TOTAL" --fail-on missing
      --artifacts bundles --json "results/$CI_JOB_NAME_SLUG.json"
  artifacts:
    when: always
    paths: [results, bundles]

ulpgate-cpu:
  extends: .ulpgate-shard
  variables:
    # With a fixed ISA, all shards are one platform, whichever CPU each runner has.
    FLAGS: --isa avx2

ulpgate-gpu:
  extends: .ulpgate-shard
  tags: [gpu]
  rules:
    # An image with the CUDA toolkit and cuDNN, based on Debian or Ubuntu.
    - if: $ULPGATE_GPU_IMAGE
  image: $ULPGATE_GPU_IMAGE
  variables:
    # A back end that is named must work, so a broken driver fails the job.
    FLAGS: --backend cublas --backend cudnn

ulpgate-report:
  extends: .ulpgate
  # Every pipeline has this stage, whatever its own are.
  stage: .post
  rules:
    - if: $CI_PIPELINE_SOURCE
      when: always
  script:
    - ulpgate report results --junit report/junit.xml --html report/index.html
  artifacts:
    when: always
    expose_as: ulpgate report
    paths: [report/index.html]
    reports:
      junit: report/junit.xml
