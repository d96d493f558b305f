# .github/workflows/claims.yml. Set the variable KERNELSIGHT_URL to the git URL of KernelSight.
name: claims
on: [push, pull_request]
jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - name: Install KernelSight
        env:
          URL: ${{ vars.KERNELSIGHT_URL }}
        run: |
          git clone --depth 1 "$URL" "$RUNNER_TEMP/kernelsight"
          cd "$RUNNER_TEMP/kernelsight"
          .ci/packages build && make -j"$(nproc)" && sudo make install
      # The tests run as the runner's user. sudo resets the environment; pass what they need with --preserve-env.
      - name: Run the tests and judge the claims
        run: sudo ks-run -o run.ksb --claims tests.claims -- make test
      - if: always()
        run: ks-redact -o shared.ksb run.ksb
      - if: always()
        run: ks-report --format markdown shared.ksb >>"$GITHUB_STEP_SUMMARY"
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: evidence
          path: shared.ksb
