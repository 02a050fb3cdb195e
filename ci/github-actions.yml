# Copy to .github/workflows/ulpgate.yml. docs/ci.md says what to adapt.
name: ulpgate

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

env:
  # The address of an archive that `cpack` made. It is a variable of the repository.
  ULPGATE_ARCHIVE: ${{ vars.ULPGATE_ARCHIVE }}

jobs:
  package:
    runs-on: ubuntu-24.04
    steps:
      - run: curl --fail --location --output ulpgate.tar.gz "$ULPGATE_ARCHIVE"
      - uses: actions/upload-artifact@v4
        with: {name: package, path: ulpgate.tar.gz}

  run:
    needs: package
    name: ${{ matrix.machine.name }}, shard ${{ matrix.shard }}
    runs-on: ${{ matrix.machine.runner }}
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2]
        machine:
          # With a fixed ISA, all shards are one platform, whichever CPU each runner has.
          - {name: cpu, runner: ubuntu-24.04, flags: --isa avx2}
          # A back end that is named must work, so a broken driver fails the job.
          - {name: gpu, runner: [self-hosted, gpu], flags: --backend cublas --backend cudnn}
        # A fork's code does not run on your own machines.
        exclude:
          - machine:
              name: ${{ github.event_name == 'pull_request' && github.event.pull_request.head.repo.full_name != github.repository && 'gpu' || 'none' }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with: {name: package}
      - name: Unpack ulpgate
        run: |
          tar -xf ulpgate.tar.gz --strip-components 1 -C "$RUNNER_TEMP"
          echo "$RUNNER_TEMP/bin" >> "$GITHUB_PATH"
      - name: Build your plugins
        run: cmake -B build && cmake --build build
      - name: Run one shard
        run: >
          ulpgate run ${{ matrix.machine.flags }} --shard ${{ matrix.shard }}/2
          --fail-on missing --artifacts bundles
          --json results/${{ matrix.machine.name }}-${{ matrix.shard }}.json
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: results-${{ matrix.machine.name }}-${{ matrix.shard }}
          path: results
      - uses: actions/upload-artifact@v4
        if: ${{ failure() }}
        with:
          name: bundles-${{ matrix.machine.name }}-${{ matrix.shard }}
          path: bundles
          if-no-files-found: ignore

  report:
    needs: run
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/download-artifact@v4
        with: {name: package}
      - uses: actions/download-artifact@v4
        with: {pattern: results-*, path: results, merge-multiple: true}
      - name: Merge the shards
        run: |
          tar -xf ulpgate.tar.gz --strip-components 1 -C "$RUNNER_TEMP"
          "$RUNNER_TEMP/bin/ulpgate" report results --annotations \
            --markdown "$GITHUB_STEP_SUMMARY" --junit report/junit.xml --html report/index.html
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with: {name: report, path: report}
      # A platform that wrote no file at all is one that the merge cannot miss.
      - name: Require every job
        if: needs.run.result != 'success'
        run: exit 1

  propose-baselines:
    needs: report
    if: github.event_name == 'push'
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      pull-requests: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with: {name: package}
      - uses: actions/download-artifact@v4
        with: {pattern: results-*, path: results, merge-multiple: true}
      - name: Open a pull request if a baseline changed
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          tar -xf ulpgate.tar.gz --strip-components 1 -C "$RUNNER_TEMP"
          # What is worse than another machine's is refused. That fails this job, after the rest is proposed.
          status=0
          "$RUNNER_TEMP/bin/ulpgate" baseline accept results || status=$?
          "$RUNNER_TEMP/bin/ulpgate" baseline diff HEAD --markdown "$RUNNER_TEMP/body.md"
          git add baselines
          git diff --cached --quiet && exit "$status"
          git -c user.name=ulpgate -c user.email=ulpgate@example.invalid commit -m "Update the baselines"
          git push --force origin HEAD:refs/heads/ulpgate-baselines
          if [ -z "$(gh pr list --head ulpgate-baselines)" ]; then
            gh pr create --head ulpgate-baselines --title "Update the baselines" --body-file "$RUNNER_TEMP/body.md"
          else
            gh pr edit ulpgate-baselines --body-file "$RUNNER_TEMP/body.md"
          fi
          exit "$status"
